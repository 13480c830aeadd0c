"""Playback and seeking in headless Firefox, driven through Marionette."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from marionette_driver import By
from marionette_driver.marionette import Marionette

from processes import wait_until
from stub_captioner import write_color_video

_PROFILE_PREFERENCES = """
user_pref("marionette.port", 0);
user_pref("media.autoplay.default", 0);
"""


@pytest.fixture
def firefox():
    if not (executable := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not installed")
    (profile := Path("profile").absolute()).mkdir()
    (profile / "user.js").write_text(_PROFILE_PREFERENCES)
    port_file = profile / "MarionetteActivePort"
    arguments = [executable, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(arguments, env=os.environ | {"HOME": str(profile)}) as process:
        try:
            wait_until(lambda: port_file.exists() and port_file.read_text())
            driver = Marionette("127.0.0.1", int(port_file.read_text()))
            driver.start_session()
            driver.timeout.implicit = 60
            yield driver
            driver.delete_session()
        finally:
            process.terminate()


def test_firefox_plays_and_seeks_file_and_preview(firefox, server):
    def wait_for_script(expression):
        script = f"const player = document.getElementById('player'); return {expression}"
        wait_until(lambda: firefox.execute_script(script), timeout=60)

    def wait_for_shot(caption, seconds):
        wait_for_script(f"!player.seeking && Math.abs(player.currentTime - {seconds}) < 0.1")
        wait_for_script(f"[...player.textTracks[0].activeCues].map((cue) => cue.text).join() === '{caption}'")
        assert firefox.find_element(By.ID, "caption").text == caption

    server.add_to_index(write_color_video("film.mp4"), write_color_video("film.avi"))
    firefox.navigate(server.url)
    for name, route in ("film.mp4", "file"), ("film.avi", "preview"):
        firefox.navigate(f"{server.origin}/#search?q=green")
        firefox.find_element(By.XPATH, f"//a[contains(., '{name}, 00:03')]").click()
        wait_for_shot("a green horse", 3)
        wait_for_script(f"player.currentSrc.endsWith('/{route}') && player.videoWidth > 0")
        firefox.find_element(By.XPATH, "//button[contains(., 'a blue car')]").click()
        wait_for_shot("a blue car", 6)
        firefox.execute_script("Object.assign(document.getElementById('player'), { playbackRate: 4 }).play()")
        wait_for_script("player.ended")
