"""The `checkpoint` file: its text, and which checkpoint that leads to."""

import shutil

import pytest

from tfbuf import errors
from tfbuf.io import load, save

FIELD = "model_checkpoint_path"
NAMES = ["one", "two", "é", "a#b", "it's", "a\\qb"]
# The text, and the checkpoint that it names.
SOUND = [
    (f'{FIELD}: "two"\n{FIELD}: "one"\n', "one"),
    (f'{FIELD}: "one" {FIELD}: "two"', "two"),
    (f'{FIELD}:"one",{FIELD}:"two";', "two"),
    (f'{FIELD}: "one"\n# {FIELD}: "two"\n', "one"),
    (f'{FIELD}: # which\n  "one" # not "two"', "one"),
    (f"{FIELD}\n:\n'two'\r\n", "two"),
    (f"{FIELD}: 'o' \"n\"\n'e'", "one"),
    (f'{FIELD}: "a#b"', "a#b"),
    (f"{FIELD}: 'it\\'s'", "it's"),
    (f'{FIELD}: "é"', "é"),
    (f'{FIELD}: "\\303\\251"', "é"),
    (f'{FIELD}: "\\xc3" "\\xa9"', "é"),
    (f'{FIELD}: "\\u00e9"', "é"),
    (f'{FIELD}: "a\\\\qb"', "a\\qb"),
    (f'all_{FIELD}s: "one" {FIELD}: "two" all_{FIELD}s: "{FIELD}: \'one\'"', "two"),
    (f'all_{FIELD}s: ["one", "two"] all_{FIELD}s: [] {FIELD}: "one"', "one"),
    (f'{FIELD}: "one" all_model_checkpoint_timestamps: [1.5e+9, -1, inf, 2f]', "one"),
    (f'last_preserved_timestamp: 1700000000.25\n{FIELD}: "one"', "one"),
    (f'{FIELD}: "one"\n' + f'all_{FIELD}s: "{"x" * 999}"\n' * 1100 + f'{FIELD}: "two"', "two"),
]
# Each follows a sound first line, which must not be taken instead.
BROKEN = [
    f"{FIELD}: two",
    f'{FIELD} "two"',
    f'{FIELD} = "two"',
    f'{FIELD}: "two',
    f'{FIELD}: "t\nwo"',
    f'{FIELD}: ["two"]',
    f'{FIELD}: "two",,',
    f"{FIELD}:",
    'model_checkpoint_pth: "two"',
    f'all_{FIELD}s: ["one" 1]',
    "last_preserved_timestamp: soon",
    "<<<<<<< HEAD",
]


def write_run(folder, values, text=None):
    folder.mkdir(exist_ok=True)
    for name, value in values.items():
        save(folder / f"{name}.index", {"x": value})
    if text is not None:
        (folder / "checkpoint").write_bytes(text.encode())
    return folder


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return write_run(tmp_path_factory.mktemp("run"), {name: NAMES.index(name) for name in NAMES})


@pytest.mark.parametrize(("text", "name"), SOUND, ids=range(len(SOUND)))
def test_each_way_to_write_it(run, text, name):
    assert NAMES[load(write_run(run, {}, text))["x"].item()] == name


@pytest.mark.parametrize("text", BROKEN)
def test_a_mistake_is_refused_with_its_line(run, text):
    with pytest.raises(errors.DataLossError, match="checkpoint: corrupt: line 2 should have"):
        load(write_run(run, {}, f'{FIELD}: "one"\n{text}'))


@pytest.mark.peers
def test_tensorflow_reads_the_same(run):
    import tensorflow as tf

    for text, name in [*SOUND, *((f'{FIELD}: "one"\n{text}', None) for text in BROKEN)]:
        folder = str(write_run(run, {}, text))
        latest = tf.train.latest_checkpoint(folder)
        if name and "\\" in name:  # which TensorFlow goes on to take for a pattern
            latest = tf.train.get_checkpoint_state(folder).model_checkpoint_path
        assert latest == (name and str(run / name)), text[:80]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_with_a_byte_order_mark_as_windows_saves_it(run, encoding):
    data = f'\ufeff{FIELD}: "é"\r\n'.encode(encoding)
    (run / "checkpoint").write_bytes(data)
    assert NAMES[load(run)["x"].item()] == "é"
    (run / "checkpoint").write_bytes(data[:-5])  # half way through the closing quote
    with pytest.raises(errors.DataLossError, match="line 1"):
        load(run)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-32"])
def test_another_encoding_is_refused_by_name(run, encoding):
    (run / "checkpoint").write_text(f'{FIELD}: "one"', encoding=encoding)
    with pytest.raises(errors.DataLossError, match="UTF-8"):
        load(run)


def test_a_copied_or_moved_folder_reads_its_own_checkpoint(tmp_path):
    original = write_run(tmp_path / "original", {"c": 1}, f'{FIELD}: "{tmp_path}/original/c"')
    copy = shutil.copytree(original, tmp_path / "copy")
    (original / "c.data-00000-of-00001").unlink()
    assert load(copy)["x"].item() == 1
    shutil.rmtree(original)
    assert load(copy)["x"].item() == 1


def test_a_relative_path_is_followed(tmp_path):
    write_run(tmp_path / "other", {"c": 1})
    assert load(write_run(tmp_path / "own", {"c": 2}, f'{FIELD}: "../other/c"'))["x"].item() == 1


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        (f'{FIELD}: "ROOT/other/c"', ValueError, "holds a different one of that name"),
        (f'{FIELD}: "../gone/c"', FileNotFoundError, "if you mean"),
        (f'{FIELD}: "/gone/c" all_{FIELD}s: ["c", "/gone/c"]', FileNotFoundError, "if you mean"),
    ],
)
def test_no_guess_between_two_of_one_name(tmp_path, text, error, message):
    write_run(tmp_path / "other", {"c": 1})
    with pytest.raises(error, match=message):
        load(write_run(tmp_path / "own", {"c": 2}, text.replace("ROOT", str(tmp_path))))
