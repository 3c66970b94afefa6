"""Pulls a subscription's notifications, and prints each with the data behind its link.

    export BDI_ROUTER_URL=… BDI_ROUTER_CLIENT_ID=… BDI_ROUTER_CLIENT_SECRET=…
    python3 pull.py SUBSCRIPTION CURSOR_FILE
"""

import json
import os
import sys
import time
from http.client import HTTPException
from pathlib import Path
from string import punctuation
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen

MAX_ANSWER = 64 << 20


class Refused(Exception):
    """An answer that asking again would not change."""

    def __init__(self, status, detail):
        super().__init__(f"{status} {detail}")
        self.status = status


def handle(notification, data):
    """Your own work. Data is None without a link, or if that was refused."""
    print(json.dumps({"notification": notification, "data": data and data.decode(errors="replace")}), flush=True)


def fetch(url, token=None, body=None):
    """Returns an answer's body, and waits for as long as the server is away or busy."""
    pause = 1
    while True:
        request = Request(quote(url, safe=punctuation), body)
        if token:  # a plain header would follow a redirect to any host
            request.add_unredirected_header("Authorization", f"Bearer {token()}")
        try:
            with urlopen(request, timeout=60) as answer:
                data = answer.read(MAX_ANSWER + 1)
                if len(data) > MAX_ANSWER:
                    raise Refused(413, "the answer is too large")
                return data + answer.read()  # raises if the answer broke off
        except (OSError, HTTPException) as error:
            if isinstance(error, HTTPError) and error.code < 500 and error.code not in (408, 429):
                raise Refused(error.code, error.read(1000).decode(errors="replace").strip()) from None
            print(f"{error}; trying again in {pause} s", file=sys.stderr)
        time.sleep(pause)
        pause = min(2 * pause, 60)


class Subscription:
    def __init__(self, subscription_id):
        self.router = os.environ.get("BDI_ROUTER_URL", "http://127.0.0.1:8080").rstrip("/")
        self.url = f"{self.router}/v1/subscriptions/{subscription_id}"
        self.log_in()

    def log_in(self):
        form = {
            "grant_type": "client_credentials",
            "client_id": os.environ["BDI_ROUTER_CLIENT_ID"],
            "client_secret": os.environ["BDI_ROUTER_CLIENT_SECRET"],
        }
        self.token = json.loads(fetch(f"{self.router}/oauth/token", body=urlencode(form).encode()))["access_token"]

    def call(self, path, body=None):
        try:
            return json.loads(fetch(self.url + path, lambda: self.token, body))
        except Refused as refusal:
            if refusal.status != 401:
                raise
        self.log_in()  # the token has expired
        return json.loads(fetch(self.url + path, lambda: self.token, body))

    def follow(self, notification):
        """Returns the data at the source, which sees only a token for that one link."""
        link, cursor = notification["data"].get("link"), json.dumps({"cursor": notification["cursor"]}).encode()
        try:
            return link and fetch(link, lambda: self.call("/source-tokens", cursor)["access_token"])
        except (Refused, ValueError) as refusal:  # or a URL that Python cannot use
            print(f"no data for {notification['id']}: {refusal}", file=sys.stderr)
            return None


def main(subscription_id, cursor_file):
    subscription = Subscription(subscription_id)
    cursor, draft = Path(cursor_file), Path(cursor_file + ".new")
    after = cursor.read_text().strip() if cursor.exists() else ""
    while True:
        page = subscription.call("/notifications?" + urlencode({"after": after, "wait": 30}))
        if page.get("gap"):
            print("some notifications expired before they were read", file=sys.stderr)
        for notification in page["items"]:
            handle(notification, subscription.follow(notification))
        # Saved after the work and in one step, so a crash repeats a page and loses nothing.
        after = page["next"]
        draft.write_text(after)
        draft.replace(cursor)


if __name__ == "__main__":
    if len(sys.argv) != 3 or not {"BDI_ROUTER_CLIENT_ID", "BDI_ROUTER_CLIENT_SECRET"} <= set(os.environ):
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except Refused as refusal:
        sys.exit(f"the router refused: {refusal}")
