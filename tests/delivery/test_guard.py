"""Names are answered by a stand-in, and whatever is sent goes to loopback. Other addresses are only classified."""

import base64
import contextlib
import socket
import ssl
import subprocess
from ipaddress import ip_address, ip_network

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from structlog.testing import capture_logs

from oddone.webhooks import guard
from tests.delivery.office import Office
from tests.support.receiver import LOOPBACK, SECRET_PATH, Receiver


@pytest.fixture(autouse=True)
def names(store, monkeypatch):
    """The stand-in resolver's table."""
    table = {"127.0.0.1": ["127.0.0.1"]}

    def getaddrinfo(host, port, *_, **__):
        if host not in table:
            raise socket.gaierror(socket.EAI_NONAME, f"{host} is not known")
        return [
            (socket.AF_INET6, socket.SOCK_STREAM, 6, "", (address, port, 0, 0))
            if ":" in address
            else (socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, port))
            for address in table[host]
        ]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return table


@pytest.fixture
async def guarded(store, clock):
    """With the default: no private network is allowed."""
    async with contextlib.aclosing(Office(store, clock, allow=[])) as office:
        yield office


async def last_error(office, hook):
    await office.open("a")
    await office.deliver()
    return (await office.call("GET", hook["id"]))["last_error"]


def test_only_public_addresses_are_permitted_by_default():
    refused = """0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 169.254.0.1 172.16.0.1 192.0.0.100 192.168.1.1 198.18.0.1
    192.88.99.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fc00::1 fe80::1 fe80::1%eth0 fec0::1 ff0e::1 2001:db8::1
    ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:0:127.0.0.1 64:ff9b::127.0.0.1 64:ff9b:1::1 2002:7f00:1:: 2001::80ff:fffe"""
    public = ["1.2.3.4", "172.32.0.1", "2a00::1", "::ffff:1.2.3.4", "64:ff9b::1.2.3.4"]
    assert [text for text in [*refused.split(), *public] if guard.permits(ip_address(text), [])] == public


def test_a_listed_network_opens_only_itself():
    candidates = ["10.1.0.9", "::ffff:10.1.0.9", "10.2.0.9", "127.0.0.1", "64:ff9b::10.1.0.9"]
    allow = [ip_network("10.1.0.0/16")]
    assert [text for text in candidates if guard.permits(ip_address(text), allow)] == candidates[:2]


async def test_loopback_is_refused_at_registration_however_it_is_spelt(guarded, names):
    names["localhost"] = ["::1", "127.0.0.1"]
    hosts = """127.0.0.1 127.0.0.1. 127.1 2130706433 0x7f000001 0x7f.1 0177.0.0.1 127.000.000.001 [::1] LOCALHOST
    [::ffff:127.0.0.1] [::ffff:7f00:1] [64:ff9b::7f00:1] [2002:7f00:1::] public.example@127.0.0.1
    \uff11\uff12\uff17\u3002\uff10\u3002\uff10\u3002\uff11"""
    for host in hosts.split():
        response = await guarded.http.post("/v1/webhooks", json={"url": f"http://{host}{SECRET_PATH}"})
        assert response.status_code == 422, host
        assert "ODDONE_WEBHOOK_ALLOW" in response.text, host
        assert SECRET_PATH not in response.text
    assert (await guarded.call("GET"))["total"] == 0


async def test_a_name_with_a_forbidden_address_among_others_is_refused_unless_one_is_listed(names):
    names.update({"mixed.example": ["1.2.3.4", "127.0.0.1"], "localhost": ["::1", "127.0.0.1"]})
    with pytest.raises(guard.UnusableUrl, match="ODDONE_WEBHOOK_ALLOW"):
        await guard.vet("https://mixed.example/", [])
    assert (await guard.vet("https://localhost/", LOOPBACK)).host == "localhost"


async def test_what_is_not_a_usable_url_is_refused_without_being_repeated(office):
    bad = ["", "/s3cret", "ftp://h.example/s3cret", "file:///s3cret", "http:///s3cret", "http://[::1/s3cret"]
    bad += ["http://h.example:99999/s3cret", "http://h.example:0/s3cret", "http://h .example/s3cret"]
    bad += ["http://h..example/s3cret", "http://127.1/s3cret", "http://h.example/s3cret" + "x" * 5000]
    for url in bad:
        response = await office.http.post("/v1/webhooks", json={"url": url})
        assert response.status_code == 422, url
        assert "s3cret" not in response.text


@settings(max_examples=300, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from([*"[]:@/\\%.#? \0\n", "::1", "h", "0", "xn--", "é", "\u2100", "%40"]), max_size=8))
async def test_any_text_is_either_refused_or_kept_in_a_form_that_means_the_same(parts):
    with contextlib.suppress(guard.UnusableUrl):
        url = await guard.vet("http://" + "".join(parts), LOOPBACK)
        assert str(url).isascii()
        assert (await guard.vet(str(url), LOOPBACK)).origin() == url.origin()


async def test_a_signed_url_reaches_the_receiver_as_typed(office, receiver):
    await last_error(office, await office.register(f" {receiver.url}/a%2Fb/é?sp=%2Frun&sig=a%2Bb%3D#note\n"))
    assert receiver.requests[0].path == f"{SECRET_PATH}/a%2Fb/%C3%A9?sp=%2Frun&sig=a%2Bb%3D"


async def test_a_password_may_hold_any_character(office, receiver):
    await last_error(office, await office.register(receiver.url.replace("//", "//ann:p%40ss€@")))
    assert base64.b64decode(receiver.requests[0].headers["authorization"].split()[1]).decode() == "ann:p@ss€"


@pytest.mark.parametrize("addresses", [["127.0.0.1"], ["::ffff:127.0.0.1"], ["::1", "127.0.0.1"]])
async def test_a_name_that_comes_to_point_at_loopback_is_stopped_at_the_socket(guarded, receiver, names, addresses):
    hook = await guarded.register(receiver.url.replace("127.0.0.1", "turncoat.example"))
    names["turncoat.example"] = addresses
    assert "ODDONE_WEBHOOK_ALLOW" in await last_error(guarded, hook)
    assert receiver.requests == []


async def test_the_same_name_is_reached_once_loopback_is_listed(office, receiver, names):
    names["turncoat.example"] = ["::1", "127.0.0.1"]
    assert (
        await last_error(office, await office.register(receiver.url.replace("127.0.0.1", "turncoat.example"))) is None
    )
    assert len(receiver.requests) == 1


async def test_an_address_that_was_listed_once_is_stopped_when_it_no_longer_is(office, guarded, receiver):
    assert "ODDONE_WEBHOOK_ALLOW" in await last_error(guarded, await office.register(receiver.url))
    assert receiver.requests == []


async def test_a_proxy_in_the_environment_is_not_used(store, clock, receiver, other, monkeypatch):
    for variable in ("http_proxy", "HTTP_PROXY", "all_proxy"):
        monkeypatch.setenv(variable, f"http://127.0.0.1:{other.port}")
    for variable in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(variable, raising=False)
    async with contextlib.aclosing(Office(store, clock)) as office:
        await last_error(office, await office.register(receiver.url))
    assert (len(receiver.requests), other.requests) == (1, [])


async def test_a_redirect_is_a_failure_and_is_not_followed(office, receiver, other):
    receiver.answer = lambda _: (307, {"Location": other.url})
    assert "redirects are not followed" in await last_error(office, await office.register(receiver.url))
    assert other.requests == []


async def test_the_body_of_a_reply_is_not_waited_for(office, receiver):
    receiver.answer = lambda _: (200, {"Content-Length": str(2**40)})
    assert await last_error(office, await office.register(receiver.url)) is None


async def test_an_untrusted_certificate_is_refused(office, tmp_path):
    pem = tmp_path / "pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1"
    subprocess.run([*request.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)  # noqa: ASYNC221
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    with Receiver(tls=tls) as receiver:
        assert "certificate" in await last_error(office, await office.register(receiver.url))
        assert receiver.requests == []


@pytest.mark.parametrize(
    ("answer", "host", "error"),
    [
        (500, "127.0.0.1", "answered 500"),
        (None, "127.0.0.1", "closed the connection"),
        ((200, {"Padding": "x" * 20_000}), "127.0.0.1", "headers were too large"),
        (200, "127.0.0.2", "connection refused"),
        (200, "unknown.example", "could not be looked up"),
    ],
)
async def test_a_failure_is_explained_and_logged_without_the_url(office, receiver, names, answer, host, error):
    receiver.answer = lambda _: answer
    hook = await office.register(receiver.url.replace("127.0.0.1", f"ann:hunter2@{host}"))
    with capture_logs() as logged:
        assert error in await last_error(office, hook)
    assert hook["id"] in str(logged)
    assert not [word for word in (host, "hunter2", SECRET_PATH, hook["secret"]) if word in str(logged)]


async def test_slacks_url_is_recognised_and_kept_secret(guarded):
    hook = await guarded.register("https://hooks.slack.com/services/T0/B0/s3cret", enabled=False)
    assert (hook["format"], hook["url"]) == ("slack", "https://hooks.slack.com/…")
