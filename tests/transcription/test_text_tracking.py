from video2text.transcription.text_tracking import ShotText, TextLine, track_text

TITLE, BODY, CORNER = (0.1, 0.1, 0.6, 0.2), (0.1, 0.4, 0.6, 0.5), (0.8, 0.9, 0.95, 0.95)


def track_shots(*shots):
    """Each shot lasts one second, and is a dictionary from box to text."""
    shot_texts = [
        ShotText(index, index + 1, [TextLine(text, box) for box, text in shot.items()])
        for index, shot in enumerate(shots)
    ]
    return [(block.start, block.end, block.text) for block in track_text(shot_texts)]


def test_watermark_is_reported_once_despite_misses_and_misreadings():
    readings = ["ACME TV", "AcmeTV", None, "ACME TY", "ACME TV", "ACME TV"]
    assert track_shots(*({CORNER: text} if text else {} for text in readings)) == [(0, 6, "ACME TV")]


def test_similar_line_with_another_number_is_reported():
    shots = [{TITLE: "Results 2030"}] * 3 + [{TITLE: "Results 2031"}]
    assert track_shots(*shots) == [(0, 3, "Results 2030"), (3, 4, "Results 2031")]


def test_line_continues_only_in_consecutive_shots_at_same_position():
    assert track_shots({TITLE: "Agenda", BODY: "Budget"}, {TITLE: "Budget"}, {}, {TITLE: "Agenda"}) == [
        (0, 1, "Agenda\nBudget"),
        (1, 2, "Budget"),
        (3, 4, "Agenda"),
    ]


def test_added_bullet_starts_at_its_own_shot():
    assert track_shots({TITLE: "Plan"}, {TITLE: "Plan", BODY: "Hire"}) == [(0, 2, "Plan"), (1, 2, "Hire")]
