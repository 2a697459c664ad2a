from playwright.sync_api import expect

from tests.support.receiver import Receiver


def test_marking_a_sensor_repaired_moves_its_alert_from_open_to_resolved(page, pumps):
    opened, resolved = (page.get_by_role("region", name=name) for name in ("Open", "Resolved"))
    page.goto(pumps.page)
    page.get_by_role("main").get_by_role("link", name="Alerts").click()
    expect(opened.locator("a.id")).to_have_count(3)
    expect(opened).to_contain_text("E42")
    page.get_by_label("Kind").select_option("rate")
    expect(opened).to_contain_text("No alert is open")
    page.get_by_label("Kind").select_option("All")

    opened.get_by_role("link", name="pump-2").click()
    expect(page.get_by_role("link", name="alert opened")).to_be_visible()
    page.get_by_role("button", name="Mark repaired").click()
    page.get_by_role("dialog").get_by_role("button", name="Mark repaired").click()
    expect(page.locator(".title .badge")).to_have_text("collecting")

    page.go_back()
    expect(resolved.locator("a.id")).to_have_text(["pump-2"])
    expect(resolved).to_contain_text("repaired")
    expect(opened.locator("a.id")).to_have_count(2)


def test_a_refused_delivery_is_shown_and_sent_again(page, pumps, http):
    with Receiver(lambda request: (429, {"Retry-After": "3600"})) as receiver:
        given = {"url": receiver.url, "fleets": [pumps.name], "description": pumps.name}
        webhook = f"/v1/webhooks/{http.post('/v1/webhooks', json=given).json()['id']}"
        page.goto("/#/deliveries")
        card = page.get_by_role("region", name=pumps.name)
        expect(card.get_by_role("alert")).to_contain_text("429")
        assert receiver.url not in page.content()

        receiver.answer = lambda request: 204
        card.get_by_role("button", name="Resend").first.click()
        expect(card.get_by_role("cell", name="delivered")).to_have_count(3)
        assert receiver.requests[0].id in {request.id for request in receiver.accepted}

        link = receiver.accepted[0].json["data"]
        http.patch(webhook, json={"enabled": False})
        page.reload()
        card.get_by_role("button", name="Enable").click()
        expect(card.get_by_role("alert")).to_have_count(0)
        card.get_by_role("button", name="Send a test").click()
        expect(card).to_contain_text("test delivered")
        assert receiver.accepted[-1].json["type"] == "webhook.test"
        http.delete(webhook)

    page.goto(link["url"])
    expect(page.get_by_role("heading", level=1)).to_have_text(link["sensor"])
