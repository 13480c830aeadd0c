import json
import shutil
import subprocess
from pathlib import Path

import pytest

from video2text.errors import MediaError
from video2text.writers.xmp_sidecar import XmpSidecarWriter

LIGHTROOM_SIDECAR = """<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="Adobe XMP Core 7.0">
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <rdf:Description rdf:about="" xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:dc="http://purl.org/dc/elements/1.1/"
    xmlns:crs="http://ns.adobe.com/camera-raw-settings/1.0/" xmp:Rating="4" crs:Exposure2012="+0.35">
   <dc:subject><rdf:Bag><rdf:li>Müller</rdf:li><rdf:li>Dog</rdf:li></rdf:Bag></dc:subject>
   <dc:title><rdf:Alt><rdf:li xml:lang="x-default">one&#xD;two</rdf:li></rdf:Alt></dc:title>
   <crs:Look><rdf:Description crs:Name="Adobe Color"/></crs:Look>
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>"""


@pytest.fixture
def exiftool():
    if not shutil.which("exiftool"):
        pytest.skip("ExifTool is not installed")
    return lambda *arguments: subprocess.run(["exiftool", *arguments], check=True, capture_output=True).stdout


@pytest.fixture
def read_tags(exiftool):
    def read_xmp_tags(path):
        [tags] = json.loads(exiftool("-json", "-G1", "-XMP:all", "-validate", "-warning", path))
        assert "ExifTool:Warning" not in tags
        return {name.removeprefix("XMP-"): value for name, value in tags.items() if name.startswith("XMP-")}

    return read_xmp_tags


def write_sidecar(description="a dog runs", keywords=("dog", "beach"), name="clip.mp4", **options):
    Path(name).touch()
    XmpSidecarWriter(**options).write_sidecar(Path(name), description, keywords)


def test_new_sidecar_has_description_and_keywords_as_text(read_tags):
    write_sidecar('<b>R&D</b> ]]> "犬"\0!')
    tags = read_tags("clip.mp4.xmp")
    assert tags["dc:Description"] == '<b>R&D</b> ]]> "犬" !'
    assert tags["dc:Subject"] == tags["lr:HierarchicalSubject"] == ["dog", "beach"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_existing_sidecar_keeps_its_properties(read_tags, encoding):
    Path("original.xmp").write_text(LIGHTROOM_SIDECAR, "utf-8")
    Path("clip.xmp").write_text(LIGHTROOM_SIDECAR, encoding)
    Path("clip.xmp").chmod(0o640)
    write_sidecar()
    assert read_tags("clip.xmp") == read_tags("original.xmp") | {
        "dc:Description": "a dog runs",
        "video2text:Description": "a dog runs",
        "dc:Subject": ["Müller", "Dog", "beach"],
        "lr:HierarchicalSubject": ["Müller", "Dog", "beach"],
    }
    assert Path("clip.xmp").stat().st_mode & 0o777 == 0o640
    assert not Path("clip.mp4.xmp").exists()


def test_only_own_description_is_replaced_without_overwrite(exiftool, read_tags):
    write_sidecar("first")
    write_sidecar("second")
    assert read_tags("clip.mp4.xmp")["dc:Description"] == "second"
    exiftool("-XMP-dc:Description=Rex", "-XMP-dc:Description-de=Hund", "-TagsList=Pets/Rex", "clip.mp4.xmp")
    write_sidecar("third")
    tags = read_tags("clip.mp4.xmp")
    assert (tags["dc:Description"], tags["digiKam:TagsList"]) == ("Rex", ["Pets/Rex", "dog", "beach"])
    write_sidecar("third", overwrite=True)
    tags = read_tags("clip.mp4.xmp")
    assert (tags["dc:Description"], tags["dc:Description-de"]) == ("third", "Hund")


def test_shared_stem_gets_own_sidecar_with_shared_properties(read_tags):
    Path("clip.heic").touch()
    Path("clip.XMP").write_text(LIGHTROOM_SIDECAR, "utf-8")
    write_sidecar(prefer_stem=True)
    assert read_tags("clip.mp4.xmp")["xmp:Rating"] == 4
    assert Path("clip.XMP").read_text("utf-8") == LIGHTROOM_SIDECAR


def test_unchanged_sidecar_is_not_rewritten():
    write_sidecar(prefer_stem=True)
    inode = Path("clip.xmp").stat().st_ino
    write_sidecar()
    assert Path("clip.xmp").stat().st_ino == inode


@pytest.mark.parametrize("content", ["notes", "<html/>", LIGHTROOM_SIDECAR[:300], f"<!DOCTYPE x>{LIGHTROOM_SIDECAR}"])
def test_invalid_sidecar_is_left_unchanged(content):
    Path("clip.mp4.xmp").write_text(content, "utf-8")
    with pytest.raises(MediaError, match=r"clip.mp4.xmp: not a valid XMP sidecar"):
        write_sidecar()
    assert Path("clip.mp4.xmp").read_text("utf-8") == content
