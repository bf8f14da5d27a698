"""Small files that claim to be huge are refused by their cause, and without taking the memory."""

import gzip
import io
import json
import pickle
import resource
import struct
import zipfile
import zlib
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from actloc import overlap
from actloc.errors import UserError
from actloc.evaluation.video_map import evaluate
from actloc.imported.features import survey
from actloc.imported.timelines import read_list
from actloc.labels import compact, delimited, limits
from actloc.labels.align import align
from actloc.labels.dataset import load_dataset
from actloc.labels.formats.pickles import load_pickle
from actloc.labels.formats.recognise import recognise
from actloc.labels.levels import reduce
from actloc.labels.table import read_table, write_table
from annotation_files import joined, table_of, timeline, tube_rows, write_act
from tool_exports import blank_video, cvat_box, cvat_task, tag, write_rows

SPARE_BYTES = 400 * 10**6
BILLIONS = 4 * 10**9
RECONSTRUCT = np.empty(0).__reduce__()[0]
ENTITIES = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10 if n else "ha"}">' for n in range(10))


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    return blank_video(tmp_path_factory.mktemp("videos") / "a.mp4").parent


@pytest.fixture
def little_memory():
    if not Path("/proc/self/statm").exists():
        pytest.skip("only Linux enforces a cap on memory")
    before = resource.getrlimit(resource.RLIMIT_DATA)
    used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (used + SPARE_BYTES, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_DATA, before)


class Pickled:
    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


def act_with(value):
    return pickle.dumps({"gttubes": value}, protocol=2)


def array_with(shape, dtype, data):
    return act_with(Pickled(RECONSTRUCT, (np.ndarray, (0,), b"b"), (1, shape, np.dtype(dtype), False, data)))


def doubled(kind):
    value = kind()
    for _ in range(60):
        value = kind([value, value])
    return value


def mat_claiming(value, shape):
    """A compressed file, with the shape of its one variable overwritten."""
    savemat(stream := io.BytesIO(), {"annot": value})
    content = stream.getvalue()
    packed = zlib.compress(content[128:160] + struct.pack("<2i", *shape) + content[168:])
    return content[:128] + struct.pack("<2I", 15, len(packed)) + packed


def zipped(members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def workbook_with(old, new):
    with zipfile.ZipFile(write_rows(Path("plain.xlsx"), [["video", "label"], ["a", "wave"]])) as archive:
        return zipped({name: archive.read(name).replace(old, new, 1) for name in archive.namelist()})


def after_cells(xml):
    return workbook_with(b"</sheetData>", b"</sheetData>" + xml)


def cvat(last, picture=(64, 32)):
    track = tag("track", [cvat_box(0), cvat_box(last)], id=0, label="wave")
    return tag("annotations", [tag("meta", cvat_task(picture=picture)), track])


def label_studio(last):
    keys = [{"frame": frame, "x": 1, "y": 1, "width": 9, "height": 9} for frame in (1, last)]
    result = [{"value": {"labels": ["wave"], "sequence": keys, "framesCount": 100, "duration": 4}}]
    return json.dumps([{"data": {"video": "a.mp4"}, "annotations": [{"result": result}]}])


def act(first=0, size=(64, 32)):
    return write_act(Path("made.pkl"), {"a": [("wave", first, [[1, 1, 9, 9]])]}, [[]], size).read_bytes()


FILES = {
    "shared lists.pkl": (lambda: act_with(doubled(list)), "unfolds to over"),
    "shared tuples as a key.pkl": (lambda: b"\x80\x02})" + b"2\x86" * 60 + b"Ns.", "unfolds to over"),
    "deep tuple as a key.pkl": (lambda: b"\x80\x02})" + b"\x85" * 200_000 + b"Ns.", "unfolds|too deeply"),
    "shared array.pkl": (lambda: act_with([np.ones((10_000, 5))] * 10_000), "unfolds to over"),
    "endless.pkl": (lambda: b"\x80\x02]2a.", "too deeply"),
    "new array.pkl": (lambda: act_with(Pickled(np.ndarray, ((BILLIONS,), "O"))), "cannot be read"),
    "empty array.pkl": (lambda: act_with(np.empty((BILLIONS, 0))), "whole arrays|unfolds"),
    "short array.pkl": (lambda: array_with((BILLIONS,), object, [1]), "whole arrays"),
    "bytes.pkl": (lambda: act_with(Pickled(bytes, (BILLIONS,))), "cannot be read: .+"),
    "bytearray.pkl": (lambda: b"\x80\x05\x96" + struct.pack("<Q", BILLIONS), "cut short"),
    "memo.pkl": (lambda: b"\x80\x02Nr\xff\xff\xff\x7f.", "not that of UCF101-24"),
    "frame.pkl": (lambda: act(first=BILLIONS), "beyond the end"),
    "picture.pkl": (lambda: act(size=(BILLIONS, BILLIONS)), "over the limit of 80,000,000"),
    "cells.mat": (lambda: mat_claiming(np.array([1], object), (60_000, 60_000)), "claims an array"),
    "structs.mat": (lambda: mat_claiming({"name": "a"}, (60_000, 60_000)), "claims an array"),
    "bomb.xlsx": (lambda: after_cells(b" " * 30_000_000), "300 times its size"),
    "merged.xlsx": (
        lambda: after_cells(b'<mergeCells><mergeCell ref="C1:XFD1048576"/></mergeCells>'),
        "merged cells",
    ),
    "linked.xlsx": (
        lambda: after_cells(b'<hyperlinks><hyperlink ref="C1:XFD1048576" location="A1"/></hyperlinks>'),
        "merged cells",
    ),
    "row.xlsx": (lambda: workbook_with(b'<row r="2"', b'<row r="4000000000"'), "beyond a sheet's last"),
    "entities.xlsx": (
        lambda: workbook_with(b"<worksheet", f"<!DOCTYPE w [{ENTITIES}]><worksheet".encode()),
        "XML entities",
    ),
    "entities.xml": (lambda: f"<!DOCTYPE a [{ENTITIES}]><annotations>&e9;</annotations>", "XML entities"),
    "bomb.zip": (lambda: zipped({"annotations.xml": b"<a/>" * 6_000_000}), "300 times its size"),
    "frame.xml": (lambda: cvat(BILLIONS), "not a whole number from 0 to 10,000,000"),
    "span.xml": (lambda: cvat(9_999_999), "a shape on 10,000,000 frames"),
    "picture.xml": (lambda: cvat(9, (2 * BILLIONS, BILLIONS)), "over the limit of 80,000,000"),
    "frame.json": (lambda: label_studio(BILLIONS), "not a whole number from 1 to 10,000,000"),
    "span.json": (lambda: label_studio(10_000_000), "a shape on 10,000,000 frames"),
    "nested.json": (lambda: '[{"result":' + "[" * 100_000, "nested too deeply"),
    "bomb.json.gz": (lambda: gzip.compress(b'[{"result":[' + b"[]," * 8_000_000), "300 times its size"),
    "bomb.csv.gz": (lambda: gzip.compress(b"video,label\n" + b"a,b\n" * 6_000_000), "300 times its size"),
    "line.csv": (lambda: "video,label," + "x" * 3_000_000, "a line of over"),
    "wide.csv": (lambda: "video,label" + "," * 20_000 + "\n" * 100_000, "1,000 columns"),
    "classes.csv": (lambda: "video,label\n" + "".join(f"a,c{n}\n" for n in range(1001)), "1,001 classes"),
    "frame.csv": (lambda: f"video,label,frame\na,wave,{BILLIONS}", "row 2: frame is over the limit"),
    "time.csv": (lambda: f"video,label,start,end\na,wave,0,{BILLIONS}", "beyond the end"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_claims_too_much(name, videos, tmp_path, monkeypatch, little_memory):
    monkeypatch.chdir(tmp_path)
    make, cause = FILES[name]
    content, path = make(), tmp_path / f"labels{name[name.index('.') :]}"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(UserError, match=rf"labels\.\w+.*({cause})") as error:
        load_dataset(format=recognise(path), annotations=path, videos=videos, open_videos=True)
    assert not isinstance(error.value.__cause__, MemoryError)


def test_arrays_that_claim_a_huge_shape(tmp_path, little_memory):
    info = {"class_index": ["none", "turn"], "train_session_set": ["a"], "test_session_set": []}
    (tmp_path / "data_info.json").write_text(json.dumps({"HDD": info}))
    (tmp_path / "target").mkdir()
    with (tmp_path / "target/a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<i8", "fortran_order": False, "shape": (BILLIONS,)}
        )
    with pytest.raises(UserError, match=r"a\.npy: .*greater than file size"):
        load_dataset(format="hdd", annotations=tmp_path, videos=tmp_path)

    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("features", (BILLIONS, 512), np.float32, compression="gzip")
    with pytest.raises(UserError, match="for a: the file unpacks to over"):
        survey(tmp_path, ["a"], ["a"])


@pytest.mark.parametrize(
    "row", [f"{BILLIONS},25,9,9", f"9,25,{BILLIONS},9", "9,25,99999,99999", "9,1e-9,9,9"]
)
def test_a_listed_video_that_is_too_large(tmp_path, row):
    (tmp_path / "videos.csv").write_text(f"video,frames,rate,width,height\na,{row}\n")
    with pytest.raises(UserError, match="row 2"):
        read_list(tmp_path / "videos.csv")


def test_too_many_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_ROWS", 2)
    (tmp_path / "labels.csv").write_text("video,label\ra,wave\rb,wave\r")
    with pytest.raises(UserError, match="over the limit of 2 rows"):
        read_table(tmp_path / "labels.csv")


def test_long_spans_are_scored_or_refused_without_a_box_for_each_frame(little_memory):
    long = [tube_rows("a", "wave", str(number), [0, 9_999_999]) for number in range(20)]
    short = tube_rows("a", "wave", "1", [0, 1], score=1)
    assert evaluate(joined(*long), joined(short))["frame_map"] == {"0.5": pytest.approx(1 / 40)}
    with pytest.raises(UserError, match="span 200,000,000 frames in all"):
        evaluate(joined(short), joined(*long).assign(score=1))


def test_only_spans_that_meet_are_paired(little_memory):
    rng = np.random.default_rng(0)
    start, start2 = rng.integers(50, size=(2, 40))
    end, end2 = start + rng.integers(9, size=40), start2 + rng.integers(9, size=40)
    slow = np.nonzero((start[:, None] <= end2) & (start2 <= end[:, None]))
    assert np.array_equal(overlap.meeting(start, end, start2, end2), slow)
    with pytest.raises(UserError, match="100,000,000 pairs"):
        overlap.meeting(*np.zeros((4, 10_000), int))


@pytest.mark.parametrize("protocol", range(6))
def test_plain_data_survives_a_pickle(tmp_path, protocol):
    arrays = [
        np.arange(6.0).reshape(2, 3).T,
        np.arange(24).reshape(2, 3, 4).transpose(1, 0, 2),
        np.arange(3, dtype=">u2"),
        np.empty((0, 7)),
        np.array(["é", "ab"]),
    ]
    arrays += [np.array([None, "a"], object), np.float32(1.5), np.bool_(True), np.str_("é")]
    (tmp_path / "plain.pkl").write_bytes(pickle.dumps({("a", 1): arrays}, protocol))
    for loaded, array in zip(load_pickle(tmp_path / "plain.pkl")["a", 1], arrays, strict=True):
        assert np.array_equal(loaded, array) and loaded.dtype.kind == array.dtype.kind


def test_the_size_of_a_batch_changes_nothing(tmp_path, videos, monkeypatch):
    boxes = [tube_rows("a", "ab"[n % 2], f"{n}", range(n, n + 3), (n, 0, 70, 9)) for n in range(6)]
    table = joined(*boxes, table_of("video,label,time,ignore\na,b,1,1\na,b,1.5,1").drop(columns="instance"))
    table = table.sample(frac=1, random_state=0)
    write_table(tmp_path / "labels.csv", table)
    write_table(tmp_path / "wrong.csv", table.assign(score=range(len(table))))

    def results():
        dataset = load_dataset(format="table", annotations=tmp_path / "labels.csv", videos=videos)
        timelines = {"a": timeline(size=(64, 32), cuts=[4])}
        aligned, notes = align(dataset, timelines)
        levels = [reduce(aligned, level, timelines, 0) for level in ("video_level", "shot_level", "one_box")]
        with pytest.raises(UserError, match="two values for score") as error:
            read_table(tmp_path / "wrong.csv")
        return pd.concat([aligned, *levels]).to_csv(), notes, str(error.value)

    whole = results()
    monkeypatch.setattr(compact, "ROWS_AT_ONCE", 7)
    monkeypatch.setattr(delimited, "CELLS_AT_ONCE", 30)
    assert results() == whole
