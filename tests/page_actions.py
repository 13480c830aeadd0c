"""What a user does on the web page, for Playwright."""

from playwright.sync_api import expect

from processes import wait_until

MARKUP = "<img src=x onerror=alert(1)>"
PHONE_VIEWPORT = {"width": 360, "height": 640}


def open_view(page, name):
    page.get_by_role("navigation", name="Sections").get_by_role("link", name=name).click()


def submit_search(page, query):
    if not page.get_by_role("searchbox").is_visible():
        open_view(page, "Search")
        expect(page.locator("#search-title")).not_to_be_empty()
    page.get_by_role("searchbox").fill(query)
    page.get_by_role("searchbox").press("Enter")


def get_card(page, text):
    return page.locator(".shots li:visible", has_text=text).first


def open_hit(page, query):
    """Search for a caption, and open its hit."""
    submit_search(page, query)
    expect(page.locator("#search-title")).to_contain_text(query)
    get_card(page, query).get_by_role("link").click()
    expect(page.locator("#item-view")).to_be_visible()


def upload_video(page, path):
    """Upload a file, and wait for its whole timeline."""
    page.set_input_files("#file", path)
    expect(page.locator("#item-view")).to_be_visible()
    expect(page.locator("#timeline-progress")).to_be_hidden()


def save_correction(page, caption, button=None):
    (button or page.locator("#edit")).click()
    page.locator("#correction").fill(caption)
    page.keyboard.press("Enter")
    expect(page.locator("#editor")).to_be_hidden()


def drop_paths(page, *paths):
    """Drop files or directories as a file manager does."""
    session = page.context.new_cdp_session(page)
    drag_data = {"items": [], "files": [str(path.absolute()) for path in paths], "dragOperationsMask": 1}
    for event_type in "dragEnter", "dragOver", "drop":
        session.send("Input.dispatchDragEvent", {"type": event_type, "x": 200, "y": 200, "data": drag_data})


def wait_for_script(page, expression):
    """Poll `expression`. Playwright's `wait_for_function` uses eval, which the page's security policy forbids."""
    wait_until(lambda: page.evaluate(expression), timeout=30)


def wait_for_subtitles(page, expected):
    """Wait until the player draws exactly `expected`. The cues that a script sees can differ from what is drawn."""
    session = page.context.new_cdp_session(page)

    def list_cue_texts(node, is_in_cue=False):
        is_in_cue = is_in_cue or "cue" in node.get("attributes", ())
        children = [*node.get("children", ()), *node.get("shadowRoots", ())]
        own_texts = [node["nodeValue"]] if is_in_cue and node["nodeValue"] else []
        return own_texts + [text for child in children for text in list_cue_texts(child, is_in_cue)]

    def read_subtitles():
        return "".join(list_cue_texts(session.send("DOM.getDocument", {"depth": -1, "pierce": True})["root"]))

    wait_until(lambda: read_subtitles() == expected, timeout=30)


def hold_request(page, pattern, action):
    """Call `action`, and return the route of the first matching request, which waits until it is continued."""
    routes = []
    page.route(pattern, lambda route: routes.append(route), times=1)
    action()
    wait_until(lambda: page.evaluate("true") and routes, timeout=30)  # Playwright dispatches events during a call
    return routes[0]


def download_file(page, name):
    with page.expect_download() as download:
        page.get_by_role("link", name=name).click()
    return download.value.path()
