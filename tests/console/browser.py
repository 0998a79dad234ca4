"""Headless Chromium, which resolves no name and reaches only 127.0.0.1."""

import os
import shutil
from contextlib import contextmanager

import pytest
from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver.common.by import By

from tests.support.needs import give_up
from tests.support.runtimes import until

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1280,1000",
)


class Browser:
    """The page redraws itself as the crawl goes on, so each step waits for what it needs."""

    def __init__(self, driver):
        self.driver = driver

    def script(self, source, *arguments):
        return self.driver.execute_script(source, *arguments)

    def texts(self, selector):
        return self.script(
            "return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)", selector
        )

    def wait(self, condition):
        try:
            return until(condition, 60)
        except AssertionError:
            pytest.fail(f"the page stayed like this:\n{self.script('return document.body.innerText')}")

    def sees(self, selector, words=""):
        return self.wait(lambda: [text for text in self.texts(selector) if words in text])

    def _use(self, selector, words, action):
        def attempt():
            try:
                for element in self.driver.find_elements(By.CSS_SELECTOR, selector):
                    if words in element.get_property("textContent") and element.is_displayed():
                        action(element)
                        return True
            except StaleElementReferenceException:
                pass
            return False

        self.wait(attempt)

    def click(self, selector, words=""):
        self._use(selector, words, lambda element: element.click())

    def press(self, selector, words, *keys):
        self._use(selector, words, lambda element: element.send_keys(*keys))

    def fill(self, selector, *keys):
        self._use(selector, "", lambda element: (element.clear(), element.send_keys(*keys)))

    def complaints(self):
        """Script errors and breaches of the content security policy, since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["source"] != "network"]


@contextmanager
def open_browser():
    chromium, driver_program = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver_program):
        give_up("needs Debian's chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in (*FLAGS, *["--no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    # Given both programs, Selenium looks for nothing and downloads nothing.
    with webdriver.Chrome(options, webdriver.ChromeService(driver_program)) as driver:
        yield Browser(driver)
