"""The page in headless Chromium, against an in-process server. The module's tests share one browser."""

import csv
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from footage import write_video
from page_actions import (
    MARKUP,
    PHONE_VIEWPORT,
    download_file,
    drop_paths,
    get_card,
    hold_request,
    open_hit,
    open_view,
    save_correction,
    submit_search,
    upload_video,
    wait_for_script,
    wait_for_subtitles,
)
from stub_captioner import draw_color_frame, write_color_image, write_color_video
from video2text.annotations.reader import read_labels
from video2text.transcription.timed_text import TimedText
from video2text.transcription.transcriber import Transcript
from video2text.web.security import write_redirect_page


@pytest.fixture
def stub_transcription(monkeypatch):
    def transcribe_media(_path, options):
        speech = (TimedText(2.8, 5, "welcome aboard"),) if options.speech else ()
        return Transcript(speech, "en", (TimedText(6, 9, "EXIT 12"),) if options.ocr else ())

    monkeypatch.setattr("video2text.transcription.transcriber.require_extra", lambda *_: None)
    for module in "web.descriptions", "retrieval.file_analysis":
        monkeypatch.setattr(f"video2text.{module}.transcribe_media", transcribe_media)


class TestQueue:
    def test_drop_gives_result_for_each_file_and_directory_entry(self, page):
        write_color_image("trip/a.png", "red")
        write_color_image("trip/day 2/b.png", "green")
        for name in "trip/notes.txt", "trip/.hidden.png", "trip/broken.mp4":
            Path(name).write_text("words")
        drop_paths(page, Path("trip"), write_color_image("z.png", "blue"))
        expect(page.locator("#queue-status")).to_have_text("3 of 4 described · 1 failed")
        results = ["a red dog", "broken.mp4: not a video", "a green horse", "a blue car"]
        expect(page.locator("#queue li")).to_contain_text(results)
        expect(page.locator("#notice")).to_contain_text("Skipped 1 file")
        page.reload()
        page.get_by_role("link", name="a green horse").click()
        expect(page.locator("#picture")).to_have_js_property("naturalWidth", 64)

    def test_csv_has_every_file_after_eviction_and_reload(self, page, monkeypatch):
        monkeypatch.setattr("video2text.web.media_store.MAX_ENTRY_COUNT", 1)
        Path("broken.mp4").write_text("words")
        paths = [write_color_image("=été, 1.png", "red"), write_color_image("z.png", "blue")]
        page.set_input_files("#file", [*paths, "broken.mp4"])
        expect(page.locator("#queue-status")).to_have_text("2 of 3 described · 1 failed")
        page.get_by_role("link", name="a blue car").click()
        save_correction(page, '+my "car"')
        open_view(page, "Describe")
        page.reload()
        with page.expect_download() as download:
            page.get_by_role("button", name="Export CSV").click()
        download.value.save_as(path := Path(download.value.suggested_filename))
        rows = list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
        assert [(row["path"], row["caption"], row["confidence"], row["corrected"]) for row in rows] == [
            ("'=été, 1.png", "a red dog", "0.8", ""),
            ("broken.mp4", "", "", ""),
            ("z.png", """'+my "car\"""", "1", "yes"),
        ]
        assert ("dog" in rows[0]["keywords"], "not a video" in rows[1]["error"]) == (True, True)
        assert read_labels(path).captions == {"=été, 1.png": ["a red dog"], "z.png": ['+my "car"']}

    def test_empty_directory_is_reported(self, page):
        Path("empty").mkdir()
        drop_paths(page, Path("empty"))
        expect(page.locator("#notice")).to_contain_text("contains no video or image")

    def test_evicted_upload_is_sent_again(self, page, monkeypatch):
        monkeypatch.setattr("video2text.web.media_store.MAX_ENTRY_COUNT", 1)
        page.set_input_files("#file", [write_color_image(f"{color}.png", color) for color in ("blue", "red")])
        expect(page.locator("#queue-status")).to_have_text("2 of 2 described")
        page.get_by_role("link", name="a blue car").click()
        expect(page.locator("#caption")).to_have_text("a blue car")


class TestLibrary:
    def test_directory_is_added_with_progress_and_cancel(self, page, server):
        write_color_image("media/1.png", "red")
        write_color_image("media/2.png", "blue")
        server.captioner.gate.clear()
        open_view(page, "Search")
        expect(page.locator("#search-note")).to_contain_text("The library is empty")
        page.get_by_role("button", name="Add a directory").click()
        for path in "missing", "media":
            page.locator("#picker-path").fill(str(Path(path).absolute()))
            page.keyboard.press("Enter")
            if path == "missing":
                expect(page.locator("#picker-error")).to_contain_text("missing is not a directory")
        expect(page.locator("#indexing-status")).to_contain_text("1 of 2 files")
        page.get_by_role("button", name="Cancel").click()
        expect(page.locator("#indexing-status")).to_contain_text("Cancelled")
        expect(page.locator("#hits li")).to_have_count(1)

        server.captioner.gate.set()
        page.get_by_role("button", name="Add a directory").click()
        page.get_by_role("button", name="Parent directory").click()
        page.get_by_role("button", name="media", exact=True).click()
        expect(page.locator("#picker-path")).to_have_value(str(Path("media").absolute()))
        page.get_by_role("button", name="Add", exact=True).click()
        expect(page.locator("#hits li")).to_contain_text(["a red dog", "a blue car"])

    def test_grid_and_results_are_paged(self, page, photos):
        for query in "", "red":
            submit_search(page, query)
            expect(page.locator("#search-title")).to_have_text("Results for “red”" if query else "Library: 30 shots")
            expect(page.locator("#hits li")).to_have_count(24)
            names = page.locator("#hits li .muted:not(.error)").all_inner_texts()
            page.get_by_role("link", name="Next").click()
            expect(page.locator("#hits li")).to_have_count(6)
            assert len({*names, *page.locator("#hits li .muted:not(.error)").all_inner_texts()}) == 30

    def test_hit_shows_reason_and_weak_results_are_announced(self, page, film):
        submit_search(page, "green")
        expect(page.locator("#hits li").first).to_contain_text(re.compile("a green horse.*Matches the"))
        expect(page.locator("#search-note")).to_be_hidden()
        submit_search(page, "submarine")
        expect(page.locator("#search-note")).to_contain_text("Nothing matches")

    def test_speech_hit_opens_its_shot_at_spoken_time(self, page, server, stub_transcription):
        server.add_to_index(write_color_video("film.mp4"), speech=True)
        open_hit(page, "welcome aboard")
        wait_for_script(page, "!player.seeking && Math.abs(player.currentTime - 2.8) < 0.1")
        expect(page.locator("#timeline")).to_contain_text("welcome aboard")
        expect(page.locator("#caption")).to_have_text("a green horse")

    def test_audio_hit_plays_at_spoken_time(self, page, server, stub_transcription, ffmpeg):
        ffmpeg("-f", "lavfi", "-i", "sine=duration=6", "talk.mp3")
        server.add_to_index("talk.mp3", speech=True)
        submit_search(page, "welcome aboard")
        get_card(page, "Matches speech: “welcome aboard”").click()
        expect(page.locator("#timeline")).to_contain_text("welcome aboard")
        wait_for_script(page, "!player.seeking && Math.abs(player.currentTime - 2.8) < 0.1")

    def test_group_collapses_near_duplicates(self, page, photos):
        open_view(page, "Groups")
        expect(page.locator(".cluster")).to_have_text([re.compile("10 shots")] * 3)
        page.get_by_role("link", name="horse").click()
        expect(page.locator("#clusters .shots li")).to_have_text([re.compile(r"a green horse.*\+ 9 near-duplicates")])


class TestItem:
    @pytest.mark.parametrize(("suffix", "first_time"), [(".avi", 0), (".mp4", 5)])
    def test_preview_plays_on_timeline_clock(self, page, suffix, first_time):
        """A browser cannot play AVI, and would play this MP4 with a timestamp offset."""
        times = [first_time + index / 10 for index in range(90)] if first_time else None
        upload_video(page, write_color_video(f"{MARKUP}{suffix}", times=times))
        expect(page.locator("#name")).to_have_text(f"{MARKUP}{suffix}")
        page.get_by_role("button", name="00:03 a green horse").press("Enter")
        wait_for_script(page, "player.currentTime > 0")
        assert page.evaluate("[player.currentTime, player.duration]") == pytest.approx([3, 9], abs=0.15)

    def test_hit_opens_and_corrects_its_shot(self, page, server, film):
        open_hit(page, "a green horse")
        expect(page.locator("#caption")).to_have_text("a green horse")
        expect(page.locator("#caption")).to_be_focused()
        wait_for_subtitles(page, "a green horse")
        save_correction(page, MARKUP)
        assert server.list_corrections() == [("film.mp4", 3, MARKUP)]
        expect(page.locator("#caption")).to_have_text(MARKUP)
        expect(page.locator("#timeline li")).to_contain_text(["a red dog", "a red dog", MARKUP, "a blue car"])
        wait_for_subtitles(page, MARKUP)
        page.go_back()
        expect(get_card(page, "00:03–00:06")).to_contain_text(MARKUP)

    def test_heading_and_url_follow_playback(self, page, film):
        open_hit(page, "a green horse")
        wait_for_script(page, "player.currentTime > 3")
        page.evaluate("player.currentTime = 6")
        expect(page.locator("#caption")).to_have_text("a blue car")
        expect(page).to_have_url(re.compile("start=6&end=9"))
        wait_for_subtitles(page, "a blue car")

    @pytest.mark.parametrize("is_indexed", [True, False])
    def test_find_similar_uses_open_shot(self, page, server, photos, is_indexed):
        path = write_color_video("film.mp4")
        if is_indexed:
            server.add_to_index(path)
            open_hit(page, "film")
        else:
            upload_video(page, path)
        page.get_by_role("button", name="00:06 a blue car").click()
        page.get_by_role("link", name="Find similar").click()
        expect(page.locator("#search-title")).to_have_text("Similar to film.mp4, 00:06–00:09")
        expect(page.locator("#hits li").first).to_contain_text("blue-")
        expect(page.get_by_role("searchbox")).to_have_value("")

    def test_transcript_keywords_and_exports_are_clickable(self, page, stub_transcription):
        upload_video(page, write_color_video("film.mp4"))
        for button, text, seconds in ("Transcribe speech", "welcome aboard", 2.8), ("Read text", "EXIT 12", 6):
            page.get_by_role("button", name=button).click()
            page.get_by_role("button", name=text).click()
            wait_for_script(page, f"Math.abs(player.currentTime - {seconds}) < 0.1")
        page.get_by_text("Export", exact=True).click()
        assert "title=EXIT 12: a blue car" in download_file(page, "Chapters").read_text()
        page.get_by_role("link", name="car", exact=True).click()
        expect(page.get_by_role("searchbox")).to_have_value("car")

    @pytest.mark.parametrize(("calibration", "expected"), [((1, 0), "80% confident"), (None, "")])
    def test_percentage_requires_calibration(self, page, server, calibration, expected):
        server.captioner.model.calibration = calibration
        upload_video(page, write_color_image("a.png", "red"))
        expect(page.locator("#caption-details")).to_have_text(expected)
        assert ("%" in page.locator("#queue").text_content()) == bool(expected)


class TestCorrections:
    def test_upload_keeps_corrections_when_dropped_again(self, page, server):
        upload_video(page, path := write_color_video("film.mp4"))
        save_correction(page, "my shot", page.get_by_role("button", name="Correct the caption at 00:03"))
        save_correction(page, "my title")
        page.goto(server.url)
        upload_video(page, path)
        expect(page.locator("#caption")).to_have_text("my title")
        expect(page.locator("#timeline li")).to_contain_text(["my title", "a red dog", "my shot", "a blue car"])
        page.get_by_text("Export", exact=True).click()
        assert "00:00:03.000 --> 00:00:06.000\nmy shot" in download_file(page, "Subtitles (VTT)").read_text()

    def test_failed_save_keeps_dialog_and_text(self, page, server):
        upload_video(page, write_color_image("a.png", "red"))
        page.route("**/corrections", lambda route: route.fulfill(status=507, json={"error": "disk full"}), times=1)
        page.locator("#edit").click()
        page.locator("#correction").fill("my logo")
        page.keyboard.press("Enter")
        expect(page.locator("#editor-error")).to_have_text("Not saved: disk full")
        expect(page.locator("#correction")).to_have_value("my logo")
        page.keyboard.press("Enter")
        expect(page.locator("#picture")).to_have_attribute("alt", "my logo")
        page.go_back()
        expect(page.locator("#queue")).to_contain_text("my logo")

    def test_save_during_another_upload_keeps_its_target(self, page, server):
        upload_video(page, write_color_image("first.png", "red"))
        page.locator("#edit").click()
        page.locator("#correction").fill("my logo")
        page.set_input_files("#file", write_color_image("second.png", "blue"))
        expect(page.locator("#caption")).to_have_text("a blue car")
        page.locator("#editor-save").click()
        expect(page.locator("#editor")).to_be_hidden()
        assert server.list_corrections() == [("first.png", None, "my logo")]
        expect(page.locator("#caption")).to_have_text("a blue car")

    def test_list_deletes_undoes_and_exports_cut_of_upload(self, page):
        upload_video(page, write_color_video("film.mp4"))
        for caption in "first", "second":
            save_correction(page, caption, page.get_by_role("button", name="Correct the caption at 00:03"))
        page.locator("#notice").get_by_role("button", name="Undo").click()
        expect(page.locator("#timeline")).to_contain_text("first")
        open_view(page, "Corrections")
        page.get_by_role("button", name="Delete “first”").click()
        expect(page.locator("#correction-count")).to_have_text("0 corrections")
        page.get_by_role("button", name="Undo delete").click()
        expect(page.locator("#correction-list li")).to_have_text([re.compile("first.*film.mp4, 00:03–00:06")])
        with zipfile.ZipFile(download_file(page, "ZIP")) as archive:
            [row] = csv.DictReader(archive.read("corrections.csv").decode("utf-8-sig").splitlines())
            assert (row["caption"], row["file"] in archive.namelist()) == ("first", True)
        page.get_by_role("link", name="first").click()
        expect(page.locator("#caption")).to_have_text("first")


class TestNavigation:
    def test_reload_and_bookmark_keep_query_and_shot(self, page, server, film):
        open_hit(page, "a green horse")
        bookmark = page.url
        page.go_back()
        page.reload()
        expect(page.get_by_role("searchbox")).to_have_value("a green horse")
        page.goto(server.url)
        page.goto(bookmark)
        page.reload()
        expect(page.locator("#caption")).to_have_text("a green horse")
        wait_for_script(page, "Math.abs(player.currentTime - 3) < 0.1")

    def test_back_restores_scroll_position_and_focus(self, page, photos):
        page.set_viewport_size(PHONE_VIEWPORT)
        open_view(page, "Search")
        link = get_card(page, "green-5").get_by_role("link")
        link.focus()
        scroll_position = page.evaluate("scrollY")
        link.press("Enter")
        expect(page.locator("#caption")).to_be_focused()
        page.go_back()
        expect(link).to_be_focused()
        assert page.evaluate("scrollY") == scroll_position > 500

    def test_back_restores_open_group(self, page, photos):
        open_view(page, "Groups")
        page.get_by_role("link", name="horse").click()
        link = get_card(page, "a green horse").get_by_role("link").first
        link.click()
        expect(page.locator("#caption")).to_be_visible()
        page.go_back()
        expect(link).to_be_focused()

    def test_late_responses_are_cancelled(self, page, film):
        failed_urls = []
        page.on("requestfailed", lambda request: failed_urls.append(request.url))
        search = hold_request(page, "**/api/search?*", lambda: submit_search(page, "red"))
        submit_search(page, "blue")
        expect(page.locator("#hits li").first).to_contain_text("a blue car")
        opening = hold_request(page, "**/media/*/status", get_card(page, "a blue car").click)
        open_view(page, "Groups")
        expect(page.locator("#groups-view")).to_be_visible()
        assert failed_urls == [search.request.url, opening.request.url]

    def test_late_upload_does_not_change_view(self, page, server):
        server.captioner.gate.clear()
        page.set_input_files("#file", write_color_image("a.png", "blue"))
        open_view(page, "Live")
        server.captioner.gate.set()
        expect(page.locator("#queue-status")).to_have_text("1 of 1 described")
        assert page.evaluate("location.hash") == "#live"


class TestErrors:
    def test_moved_file_is_named_in_viewport_and_its_card_is_marked(self, page, photos):
        page.set_viewport_size(PHONE_VIEWPORT)
        open_view(page, "Search")
        shutil.move("photos/green-9.png", "moved.png")
        card = get_card(page, "green-9")
        card.click()
        expect(page.locator("#notice")).to_contain_text(re.compile("green-9.png was moved.*add its new directory"))
        expect(page.locator("#notice")).to_be_in_viewport(ratio=1)
        expect(card).to_contain_text("File moved")
        page.reload()
        expect(card).to_contain_text("File moved")

    def test_stopped_server_is_reported_by_player_and_search(self, page, server, film):
        route = hold_request(page, "**/media/*/file", lambda: open_hit(page, "a green horse"))
        server.stop()
        route.continue_()
        expect(page.locator("#player-error")).to_contain_text("Cannot connect to video2text")
        open_view(page, "Search")
        expect(page.locator("#view-error")).to_contain_text("Cannot connect to video2text")

    def test_phone_layout_keeps_stage_in_view_with_large_targets(self, page, server):
        def assert_layout():
            sizes = page.eval_on_selector_all(
                "a[href], button, summary, label.button, label.option, input:not([type=file], [type=checkbox])",
                """(elements) => elements.filter((element) => element.checkVisibility())
                    .map((element) => [element.outerHTML, Math.min(element.offsetWidth, element.offsetHeight)])""",
            )
            assert [markup for markup, size in sizes if size < 44] == []
            assert page.evaluate("document.documentElement.scrollWidth") <= PHONE_VIEWPORT["width"]

        page.set_viewport_size(PHONE_VIEWPORT)
        server.add_to_index(write_color_video("film.mp4", ["red", "green", "blue"] * 4))
        open_hit(page, "a green horse")
        page.get_by_role("button", name="00:33 a blue car").click()
        assert page.evaluate("scrollY") > 200
        for selector in "#player", "#caption":
            expect(page.locator(selector)).to_be_in_viewport(ratio=1)
        save_correction(page, "x" * 300)
        assert_layout()
        for name in "Describe", "Search", "Groups", "Corrections", "Live":
            open_view(page, name)
            expect(page.locator(f"#{name.lower()}-view")).to_be_visible()
            expect(page.locator("#view-progress")).to_be_hidden()
            assert_layout()

    def test_redirect_page_authenticates_with_two_servers(self, browser_context, start_stub_server):
        servers, page = [start_stub_server() for _ in range(2)], browser_context.new_page()
        page.goto(servers[0].origin)
        expect(page.locator("#view-error")).to_contain_text("open the URL that `video2text serve` printed")
        for server in servers:
            write_redirect_page(server.url, path := Path("open.html").absolute())
            page.goto(path.as_uri(), wait_until="commit")
            page.wait_for_url(f"{server.origin}/")
        for server in servers:
            page.goto(f"{server.origin}/#search")
            expect(page.locator("#search-note")).to_contain_text("The library is empty")
        page.close()


class TestLive:
    @pytest.mark.parametrize("action", ["double click", "leave"])
    def test_camera_is_released(self, page, action):
        page.evaluate("""() => {
            const getUserMedia = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
            Object.assign(window, { tracks: [], permission: Promise.withResolvers() });
            navigator.mediaDevices.getUserMedia = async (constraints) => {
                await permission.promise;
                const stream = await getUserMedia(constraints);
                tracks.push(...stream.getTracks());
                return stream;
            };
        }""")
        open_view(page, "Live")
        page.get_by_role("button", name="Use the camera").dblclick()
        if action == "leave":
            open_view(page, "Search")
            expect(page.locator("#search-view")).to_be_visible()
        page.evaluate("permission.resolve()")
        if action == "double click":
            expect(page.locator("#live-caption")).not_to_be_empty()
            page.get_by_role("button", name="Stop").click()
            expect(page.locator("#live-caption")).to_be_empty()
        wait_for_script(page, "tracks.length === 2 && tracks.every((track) => track.readyState === 'ended')")

    def test_caption_skips_blank_start_and_ends_at_cut(self, page, server):
        frames = [np.zeros((48, 64, 3), np.uint8), draw_color_frame("red"), draw_color_frame("blue")]
        path = write_video("film.mp4", [frame for frame in frames for _ in range(10)], rate=1)
        open_view(page, "Live")
        page.evaluate("""() => {
            const [video, heading] = ["live-player", "live-caption"].map((id) => document.getElementById(id));
            Object.assign(window, { video, captions: [] });
            video.defaultPlaybackRate = 0; // the test seeks instead
            new MutationObserver(() => captions.push(heading.textContent)).observe(heading, { childList: true });
        }""")
        with page.expect_response("**/api/caption?*"):
            page.set_input_files("#live-file", path)
        page.evaluate("video.currentTime = 15")
        expect(page.locator("#live-caption")).to_have_text("a red dog")
        server.captioner.gate.clear()
        page.evaluate("video.currentTime = 25")
        expect(page.locator("#live-caption")).to_be_empty()
        server.captioner.gate.set()
        expect(page.locator("#live-caption")).to_have_text("a blue car")
        assert page.evaluate("captions") == ["a red dog", "", "a blue car"]
