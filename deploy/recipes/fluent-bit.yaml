# Compares hosts by which units write to their journals, and how severely. Configure the fleet with fluent-bit.json first.
pipeline:
  inputs:
    - name: systemd
      tag: journal
      read_from_tail: on
  outputs:
    - name: http
      match: journal
      host: 127.0.0.1
      port: 8000
      uri: /v1/fleets/journals/events
      format: json
      compress: gzip
      # header: Authorization Bearer YOUR_KEY
