"""Does in headless Chromium what a user of Superset does. Runs in Superset's Python, for Selenium.

Reads its orders as JSON. Prints Superset's reply to each of their requests, as a JSON list.
"""

import json
import os
import shutil
import sys
import tempfile

from selenium import webdriver
from selenium.common.exceptions import ElementClickInterceptedException as Covered
from selenium.common.exceptions import StaleElementReferenceException as Redrawn
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.expected_conditions import element_to_be_clickable
from selenium.webdriver.support.ui import WebDriverWait

WAIT_SECONDS = 300
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--window-size=1280,860",
    "--no-first-run",
    # These keep it off the network.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
FETCH = """
    const [path, body, done] = arguments;
    const headers = {'Content-Type': 'application/json',
                     'X-CSRFToken': document.getElementById('csrf_token').value};
    fetch(path, body ? {method: 'POST', headers, body: JSON.stringify(body)} : {})
      .then(reply => reply.json()).then(done, error => done(String(error)));"""


def program(name):
    return shutil.which(name) or sys.exit(f"{name} is not on PATH")


def start_chromium(profile):
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    for flag in [*FLAGS, f"--user-data-dir={profile}"]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # It does not start as root otherwise.
    browser = webdriver.Chrome(service=Service(program("chromedriver")), options=options)
    browser.set_script_timeout(WAIT_SECONDS)
    return browser


class User:
    def __init__(self, browser, url):
        self.browser, self.url = browser, url
        self.wait = WebDriverWait(browser, WAIT_SECONDS, 1, [Covered, Redrawn])

    def find(self, xpath):
        return self.wait.until(element_to_be_clickable((By.XPATH, xpath)), f"no {xpath}")

    def click(self, xpath):
        self.wait.until(lambda _: self.find(xpath).click() or True, f"cannot click {xpath}")

    def press(self, button):
        self.click(f'//button[normalize-space()="{button}"]')

    def choose(self, kind, option):
        self.click(f'//input[starts-with(@aria-label, "Select {kind}") and not(@disabled)]/../..')
        self.click(f'//*[contains(@class, "ant-select-item-option")]//*[text()="{option}"]')

    def log_in(self, user, password):
        self.browser.get(f"{self.url}/login/?next=/databaseview/list/")
        self.find('//input[@id="username"]').send_keys(user)
        self.find('//input[@id="password"]').send_keys(password, Keys.ENTER)

    def add_database(self, fields):
        self.press("Database")
        self.click('//*[contains(@class, "preferred")]//*[text()="PostgreSQL"]')
        for name, value in fields.items():
            self.find(f'//input[@name="{name}"]').send_keys(str(value))
        self.press("Connect")
        self.press("CREATE DATASET")

    def add_dataset(self, table):
        self.choose("database", "PostgreSQL")
        self.choose("schema", "public")
        self.choose("table", table)
        self.press("Create dataset and create chart")
        self.find('//*[text()="Choose chart type"]')

    def draw(self, settings, screenshot):
        """Saves a chart of the first dataset, and opens it. The page composes its query."""
        chart = {"datasource_id": 1, "datasource_type": "table", "viz_type": settings["viz_type"]}
        chart |= {"slice_name": "Revenue by country", "params": json.dumps(settings)}
        saved = self.request("/api/v1/chart/", chart)
        self.browser.get(f"{self.url}/explore/?slice_id={saved['id']}")
        canvas = self.find('//*[contains(@class, "chart-container")]//canvas')
        pictures = [None]

        def stands_still(_):
            pictures.append(canvas.screenshot_as_png)
            return pictures[-1] == pictures[-2]

        self.wait.until(stands_still)
        # The timer tells of the machine's load more than of the query.
        timer = "document.querySelector('[role=timer]')"
        self.browser.execute_script(f"{timer}.style.visibility = 'hidden'")
        self.browser.save_screenshot(screenshot)

    def request(self, path, body):
        return self.browser.execute_async_script(FETCH, path, body)


def main():
    orders = json.load(sys.stdin)
    with tempfile.TemporaryDirectory() as profile, start_chromium(profile) as browser:
        user = User(browser, orders["url"])
        user.log_in(orders["user"], orders["password"])
        user.add_database(orders["database"])
        user.add_dataset(orders["table"])
        user.draw(orders["chart"], orders["screenshot"])
        print(json.dumps([user.request(*request) for request in orders["requests"]]))


if __name__ == "__main__":
    main()
