import re
import time

import pytest
from playwright.sync_api import expect

from tests.support.traffic import symbol_events


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def test_the_list_of_fleets_leads_to_the_outliers_and_their_reasons(page, pumps):
    page.goto("/")
    row = page.get_by_role("row").filter(has_text=pumps.name)
    expect(row).to_contain_text("3 outliers")
    row.get_by_role("link").click()

    expect(page).to_have_title(f"{pumps.name} · oddone")
    expect(page.locator(".tally button")).to_have_text(["Outliers 3", "Silent 0", "Collecting 0", "Typical 97"])
    ranked = pumps.call("GET", "/outliers")["outliers"]
    expect(card(page, "Outliers").get_by_role("link")).to_have_text([found["sensor"] for found in ranked])
    expect(card(page, "Outliers")).to_contain_text(ranked[0]["reasons"][0])


def test_the_highest_dot_of_the_picture_is_the_oddest_sensor_and_opens_it(page, pumps):
    page.goto(pumps.page)
    canvas = card(page, "The fleet").locator("canvas")
    highest = """canvas => {
        const {data, width} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        const at = data.findIndex((red, i) => i % 4 === 0 && red > data[i + 1] + 120 && data[i + 3] === 255) / 4;
        return at >= 0 && {x: at % width, y: Math.floor(at / width) + 2};
    }"""
    position = page.wait_for_function(highest, arg=canvas.element_handle()).json_value()
    card(page, "The fleet").get_by_role("img").click(position=position)
    expect(page.get_by_role("heading", level=1)).to_have_text(re.compile("^pump-[012]$"))


def test_search_filters_and_paging_are_kept_in_the_address(page, pumps):
    page.goto(pumps.page)
    sensors = card(page, "Sensors")
    sensors.get_by_label("Order").select_option("Id")
    sensors.get_by_role("button", name="Next").click()
    expect(sensors.get_by_role("link")).to_have_text(sorted(f"pump-{n}" for n in range(100))[15:30])

    sensors.get_by_role("searchbox").press_sequentially("MP-2")
    expect(sensors.get_by_role("link")).to_have_count(11)
    sensors.get_by_label("Status").select_option("Outliers")
    page.reload()
    expect(sensors.get_by_role("link")).to_have_text(["pump-2"])
    expect(sensors.get_by_role("searchbox")).to_have_value("MP-2")

    page.get_by_role("button", name="Silent 0").click()
    expect(sensors).to_contain_text("No sensor matches")


def test_it_updates_by_itself_and_keeps_the_focus_the_text_and_the_scroll(page, fleet, rng):
    fleet.feed(symbol_events(rng, each=1000))
    page.goto(fleet.page)
    expect(card(page, "Outliers")).to_contain_text("No sensor stands out")
    search = page.get_by_role("searchbox")
    search.press_sequentially("pump-")
    search.evaluate("box => box.scrollIntoView({block: 'start'})")
    top = search.bounding_box()["y"]

    fleet.feed([{"sensor": "pump-50", "symbol": "E42", "count": 2000}])
    expect(card(page, "Outliers").get_by_role("link")).to_have_text(["pump-50"])
    expect(search).to_be_focused()
    expect(search).to_have_value("pump-")
    assert search.bounding_box()["y"] == pytest.approx(top, abs=2)


def test_a_fleet_with_too_few_events_shows_its_progress(page, fleet, rng):
    fleet.feed(symbol_events(rng, sensors=10, each=2))
    page.goto(fleet.page)
    needed = fleet.call("GET", "/outliers")["events_needed"]
    expect(page.get_by_text(f"About {needed:,} more events needed")).to_be_visible()
    expect(page.get_by_role("progressbar")).to_have_attribute("max", str(20 + needed))


def test_findings_of_every_kind_are_shown(page, pumps):
    """The detectors' own tests show when each kind arises; here the answers are altered on their way."""
    titles = {
        "contamination": "Contaminated",
        "split": "Splits",
        "shift": "Shifts",
        "drift": "Drifting",
        "rate": "Unusual rates",
        "silent": "Silent",
    }
    real = pumps.call("GET", "/findings")
    overview = pumps.call("GET", "/overview") | {"findings": dict.fromkeys(titles, 1)}

    def answer(route):
        kind = re.search(r"kind=(\w+)", route.request.url)[1]
        finding = real["findings"][0] | {"kind": kind, "reasons": [f"why it is a {kind}"]}
        if kind in ("split", "shift"):
            finding |= {"sensor": None, "signal": None, "window": None}
        if kind == "split":
            finding["camps"] = [{"size": 60, "examples": list("abcdef")}, {"size": 1, "examples": ["z"]}]
        route.fulfill(json=real | {"findings": [finding], "total": 1})

    page.route("**/overview", lambda route: route.fulfill(json=overview))
    page.route("**/findings?*", answer)
    page.goto(pumps.page)
    for kind, title in titles.items():
        expect(card(page, title)).to_contain_text(f"why it is a {kind}")
    expect(card(page, "Shifts")).to_contain_text("The whole fleet")
    expect(card(page, "Splits").get_by_role("link")).to_have_text(list("abcdez"))


def test_a_sensor_that_stopped_is_counted_and_listed_as_silent(page, fleet, rng):
    now = time.time()
    fleet.feed([e for ago in range(60) for e in symbol_events(rng, 19 + (ago > 20), each=20, ts=now - 60 * ago)])
    page.goto(fleet.page)
    expect(page.get_by_role("button", name="Silent 1")).to_be_visible()
    expect(card(page, "Silent").get_by_role("link")).to_have_text(["pump-19"])


@pytest.mark.parametrize(
    ("address", "says"),
    [("fleets/absent", "absent"), ("nowhere", "No such page"), ("fleets/f/sensors/%E0%A4", "No such page")],
)
def test_a_wrong_address_says_so(page, address, says):
    page.goto(f"/#/{address}")
    expect(page.get_by_role("alert") if says == "absent" else page.get_by_role("heading")).to_contain_text(says)


def test_every_page_fits_a_phone_and_follows_the_colour_scheme(page, pumps):
    long = "x" * 300
    pumps.feed([{"sensor": long, "symbol": long, "count": 1000}])
    page.set_viewport_size({"width": 360, "height": 740})
    pages = {
        "/": pumps.name,
        pumps.page: "1–15 of 101",  # noqa: RUF001
        f"{pumps.page}/sensors/{long}": "Distribution",
        f"/#/alerts?fleet={pumps.name}": "pump-0",
        "/#/deliveries": "What each webhook",
    }
    for address, last in pages.items():
        page.goto(address)
        expect(page.get_by_role("main")).to_contain_text(last)
        too_wide = "[...document.querySelectorAll('html, .scroller')].filter(e => e.scrollWidth > e.clientWidth).length"
        assert not page.evaluate(too_wide), address

    for scheme, colour in (("dark", "rgb(14, 17, 22)"), ("light", "rgb(246, 247, 249)")):
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("body")).to_have_css("background-color", colour)


def test_the_api_reference_works_offline(page):
    page.goto("/docs")
    page.get_by_text("List Fleets").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"next_offset"')
