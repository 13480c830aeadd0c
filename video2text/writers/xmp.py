"""Add a description and keywords to an XMP packet, and keep everything else in it."""

import re
from collections.abc import Iterator, Sequence
from xml.dom import minidom
from xml.parsers.expat import ExpatError

type _Name = tuple[str, str]
"""A namespace's usual prefix, and a local name."""

_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "video2text": "urn:video2text:xmp:1.0/",
}
_RDF = _NAMESPACES["rdf"]
_DESCRIPTION, _TIFF_DESCRIPTION = ("dc", "description"), ("tiff", "ImageDescription")
_OWN_DESCRIPTION = "video2text", "Description"  # distinguishes what was written here from what a person wrote
_SUBJECT, _HIERARCHICAL_SUBJECT, _TAGS_LIST = ("dc", "subject"), ("lr", "hierarchicalSubject"), ("digiKam", "TagsList")
_DEFAULT_LANGUAGE = "x-default"
_INVALID_XML_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
_EMPTY_PACKET = f"""<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{_RDF}">
  <rdf:Description rdf:about="">
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
<?xpacket end="w"?>
""".encode()


class XmpPacket:
    """An editable XMP packet.

    Args:
        content: A sidecar's bytes. If they are empty, the packet has no properties.

    Raises:
        ValueError: `content` is not XMP.
    """

    def __init__(self, content: bytes = b"") -> None:
        try:
            self._document = minidom.parseString(content if content.strip() else _EMPTY_PACKET)
        except (ExpatError, LookupError) as error:
            raise ValueError(str(error)) from error
        if self._document.doctype or not (roots := self._document.getElementsByTagNameNS(_RDF, "RDF")):
            raise ValueError("expected an rdf:RDF element and no DOCTYPE")
        if not any(_iter_children(roots[0], _RDF, "Description")):
            self._append_element(roots[0], ("rdf", "Description")).setAttributeNS(_RDF, "rdf:about", "")
        # Nested rdf:Description elements are structures, whose fields are not the file's properties.
        self._descriptions = list(_iter_children(roots[0], _RDF, "Description"))

    def set_description(self, text: str, overwrite: bool = False) -> bool:
        """Set the default-language description. Return False if one from another program is kept instead."""
        text = _INVALID_XML_CHARACTERS.sub(" ", text)
        existing_texts = {*self._read_values(_DESCRIPTION)[:1], *self._read_values(_TIFF_DESCRIPTION)[:1]}
        if existing_texts == {text}:
            return True
        if not overwrite and existing_texts - set(self._read_values(_OWN_DESCRIPTION)):
            return False
        for name in (_DESCRIPTION, _TIFF_DESCRIPTION) if self._read_values(_TIFF_DESCRIPTION) else (_DESCRIPTION,):
            alternatives = self._ensure_array(name, "Alt")
            for item in list(_iter_children(alternatives, _RDF, "li")):
                if item.getAttribute("xml:lang") in (_DEFAULT_LANGUAGE, ""):
                    alternatives.removeChild(item)
            item = self._append_element(alternatives, ("rdf", "li"), text)
            item.setAttribute("xml:lang", _DEFAULT_LANGUAGE)
            alternatives.removeChild(item)
            alternatives.insertBefore(item, alternatives.firstChild)  # XMP requires the default to be first
        self._remove_property(_OWN_DESCRIPTION)
        self._append_property(_OWN_DESCRIPTION, text)
        return True

    def add_keywords(self, keywords: Sequence[str]) -> None:
        """Add the keywords that are new, ignoring case, to each keyword list."""
        if not keywords:
            return
        keywords = [_INVALID_XML_CHARACTERS.sub(" ", keyword) for keyword in keywords]
        # Immich reads the first that exists of digiKam's and Lightroom's lists, and does not read dc:subject.
        # A list that is created here starts with the existing keywords, so that it does not hide them.
        inherited = [] if self._read_values(_HIERARCHICAL_SUBJECT) else self._read_values(_SUBJECT)
        self._extend_array(_HIERARCHICAL_SUBJECT, "Bag", [*inherited, *keywords])
        self._extend_array(_SUBJECT, "Bag", keywords)
        if self._read_values(_TAGS_LIST):
            self._extend_array(_TAGS_LIST, "Seq", keywords)

    def serialize(self) -> str:
        # The parser normalizes literal carriage returns, so any that remain were character references.
        return "".join(f"{node.toxml()}\n" for node in self._document.childNodes).replace("\r", "&#13;")

    def _extend_array(self, name: _Name, array_type: str, values: Sequence[str]) -> None:
        known_values = {value.casefold() for value in self._read_values(name)}
        array = self._ensure_array(name, array_type)
        for value in values:
            if value.casefold() not in known_values:
                known_values.add(value.casefold())
                self._append_element(array, ("rdf", "li"), value)

    def _read_values(self, name: _Name) -> list[str]:
        """Return a property's non-empty texts, whether it is an attribute, a simple element or an array."""
        texts = [node.getAttributeNS(_NAMESPACES[name[0]], name[1]) for node in self._descriptions]
        for element in self._find_elements(name):
            texts += map(_get_text, element.getElementsByTagNameNS(_RDF, "li") or [element])
        return [text for text in texts if text.strip()]

    def _find_elements(self, name: _Name) -> list[minidom.Element]:
        return [child for node in self._descriptions for child in _iter_children(node, _NAMESPACES[name[0]], name[1])]

    def _ensure_array(self, name: _Name, array_type: str) -> minidom.Element:
        """Return the property's array, after creating it from the property's simple value, if it has no array."""
        for element in self._find_elements(name):
            for array_name in ("Alt", "Bag", "Seq"):
                if array := next(_iter_children(element, _RDF, array_name), None):
                    return array
        values = self._read_values(name)
        self._remove_property(name)
        array = self._append_element(self._append_property(name), ("rdf", array_type))
        for value in values:
            self._append_element(array, ("rdf", "li"), value)
        return array

    def _remove_property(self, name: _Name) -> None:
        for node in self._descriptions:
            if node.hasAttributeNS(_NAMESPACES[name[0]], name[1]):
                node.removeAttributeNS(_NAMESPACES[name[0]], name[1])
            for element in list(_iter_children(node, _NAMESPACES[name[0]], name[1])):
                node.removeChild(element)

    def _append_property(self, name: _Name, text: str = "") -> minidom.Element:
        return self._append_element(self._descriptions[0], name, text)

    def _append_element(self, parent: minidom.Element, name: _Name, text: str = "") -> minidom.Element:
        prefix, namespace = name[0], _NAMESPACES[name[0]]
        element = self._document.createElementNS(namespace, ":".join(name))
        if _resolve_prefix(parent, prefix) != namespace:
            element.setAttribute(f"xmlns:{prefix}", namespace)
        if text:
            element.appendChild(self._document.createTextNode(text))
        parent.appendChild(element)
        return element


def _iter_children(parent: minidom.Element, namespace: str, local_name: str) -> Iterator[minidom.Element]:
    for child in parent.childNodes:
        if isinstance(child, minidom.Element) and (child.namespaceURI, child.localName) == (namespace, local_name):
            yield child


def _get_text(element: minidom.Element) -> str:
    """Return the element's text, which is in its rdf:value if it has qualifiers."""
    element = next(iter(element.getElementsByTagNameNS(_RDF, "value")), element)
    return "".join(child.data for child in element.childNodes if isinstance(child, minidom.Text))


def _resolve_prefix(node: object, prefix: str) -> str | None:
    while isinstance(node, minidom.Element):
        if namespace := node.getAttribute(f"xmlns:{prefix}"):
            return namespace
        node = node.parentNode
    return None
