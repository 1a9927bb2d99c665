"""Headless Chromium, with a record of what a page logged and asked for."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lab.host import Unavailable, find_tool

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync --disable-dev-shm-usage"
)
NO_HOSTS = "--host-resolver-rules=MAP * ~NOTFOUND"
ENTER, LEFT, UP, RIGHT, DOWN = "\ue007", "\ue012", "\ue013", "\ue014", "\ue015"
AWAIT_DRAWING = """
const done = arguments[0];
(function look() {
  if (document.body.dataset.drawn === undefined) setTimeout(look, 5);
  else requestAnimationFrame(() => setTimeout(() => done(performance.now() / 1000)));
})();
"""
IS_SHOWN = """
return document.body?.dataset.drawn !== undefined && !!document.querySelector(arguments[0]);
"""
MIDDLE_IN_VIEW = """
arguments[0].scrollIntoView({block: 'center'});
const box = arguments[0].getBoundingClientRect();
return [box.x + box.width / 2, box.y + box.height / 2];
"""


class Browser:
    def __init__(self, driver: Any) -> None:
        self.driver = driver

    def open(
        self, page: Path, width: int = 1280, height: int = 800, dark: bool = False, anchor: str = ""
    ) -> float:
        """Returns the seconds until all of it was drawn, and fails if the page misbehaved."""
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [scheme]})
        self.driver.get("about:blank")
        self.requests()
        self.driver.get(page.as_uri() + anchor)
        assert self.complaints() == []
        seconds: float = self.driver.execute_async_script(AWAIT_DRAWING)
        assert self.complaints() == []
        assert self.requests() == [page.as_uri()]
        return seconds

    def complaints(self) -> list[str]:
        """What the console got since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def requests(self) -> list[str]:
        events = [
            json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")
        ]
        return [
            event["params"]["request"]["url"]
            for event in events
            if event["method"] == "Network.requestWillBeSent"
        ]

    def find(self, selector: str) -> Any:
        return self.driver.find_element("css selector", selector)

    def wait_for(self, selector: str) -> None:
        """Waits for a drawn page with such an element, while one page may give way to another."""
        from selenium.common.exceptions import WebDriverException
        from selenium.webdriver.support.wait import WebDriverWait

        wait = WebDriverWait(self.driver, 120, 0.02, ignored_exceptions=[WebDriverException])
        wait.until(lambda _: self.script(IS_SHOWN, selector), f"the page has no {selector}")

    def script(self, source: str, *arguments: Any) -> Any:
        return self.driver.execute_script(source, *arguments)

    def tap(self, element: Any, slip: int = 0) -> None:
        """Touches its middle with a finger, which slips that many pixels before it is lifted."""
        x, y = self.script(MIDDLE_IN_VIEW, element)
        for kind, points in (
            ("touchStart", [{"x": x, "y": y}]),
            ("touchMove", [{"x": x + slip, "y": y}]),
            ("touchEnd", []),
        ):
            self.driver.execute_cdp_cmd(
                "Input.dispatchTouchEvent", {"type": kind, "touchPoints": points}
            )
        self.driver.execute_async_script(AWAIT_DRAWING)

    def button(self, text: str) -> Any:
        return self.driver.find_element("xpath", f"//button[text()='{text}']")

    def texts(self, selector: str) -> list[str]:
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        found: list[str] = self.driver.execute_script(script, selector)
        return found


@contextmanager
def chromium() -> Iterator[Browser]:
    try:
        from selenium import webdriver
        from selenium.webdriver.chrome.service import Service
    except ImportError as error:
        raise Unavailable("Selenium is not installed; run `scripts/setup test`") from error

    options = webdriver.ChromeOptions()
    options.binary_location = str(find_tool("chromium"))
    # Chromium does not start as root with its sandbox.
    for flag in [*FLAGS.split(), NO_HOSTS, *(["--no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    driver = webdriver.Chrome(service=Service(str(find_tool("chromedriver"))), options=options)
    try:
        yield Browser(driver)
    finally:
        driver.quit()
