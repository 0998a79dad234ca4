from streams.runtime.storage import Database


def test_scans_keep_to_their_prefix_while_other_scans_come_and_go(tmp_path):
    database = Database(tmp_path / "state", ["rows"])
    keys = [b"%c%03d" % (letter, number) for letter in b"ab" for number in range(200)] + [b"c\xff\xff", b"d"]
    database.write({"rows": [(key, b"") for key in keys]})
    view = database.views["rows"]

    scans = {prefix: view.scan(prefix) for prefix in (b"a01", b"a", b"b19", b"c\xff", b"bb")}
    firsts = {prefix: [key for key, _ in [next(scan, (None, None))] if key] for prefix, scan in scans.items()}
    for number in range(1000):
        next(view.scan(b"a%03d" % (number % 200)))

    for prefix, scan in scans.items():
        assert firsts[prefix] + [key for key, _ in scan] == [key for key in keys if key.startswith(prefix)]
    assert [key for key, _ in view.scan(b"b", b"b198")] == [b"b198", b"b199"]
