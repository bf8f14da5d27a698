import gzip

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from actloc.errors import UserError
from actloc.labels import columns
from actloc.labels.table import complete, read_table, write_table
from annotation_files import table_of

CLEAN = "video,label,start,end\na,wave,1.5,75.1\nb,wave,3600,3725.25\nb,sit down,2,4\n"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "labels.csv")

    return read


def test_absent_columns_get_their_defaults(read):
    table = read("video,label\na,wave\n")
    assert list(table) == columns.ALL
    assert (table[columns.TEXT].dtypes == "category").all() and (
        table[columns.NUMBERS].dtypes == "float64"
    ).all()
    assert table.loc[0, ["bounds", "split", "ignore"]].tolist() == ["exact", "", False]
    assert table[columns.NUMBERS].isna().all(axis=None)


@pytest.mark.parametrize("name", ["tubes.csv", "tubes.csv.gz"])
def test_round_trip(tmp_path, name):
    ids = ["007", "7", "NA", "-abc", "=x", "1e3", 'a,"b"', "видео/1", "None", "True"]
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"video": ids, "label": ids[::-1], "instance": [*ids[1:], ""], "group": ids})
    rows = rows.assign(frame=range(10), x=rng.random(10) * 300, y=rng.random(10), score=rng.random(10) / 1e9)
    table = complete(rows.assign(start_frame=0, end_frame=9, bounds="within", ignore=rng.random(10) < 0.5))
    write_table(tmp_path / name, table)
    assert_frame_equal(read_table(tmp_path / name), table, check_exact=True)


def test_ids_that_all_look_like_numbers_stay_text(read):
    table = read("video,label,instance\n007,1,01\n7,1.0,1\n")
    assert table[columns.INSTANCE].to_numpy().tolist() == [["007", "1", "01"], ["7", "1.0", "1"]]


def test_only_columns_that_say_something_are_written(tmp_path):
    write_table(tmp_path / "out.csv", table_of("video,label,frame,ignore\na,wave,3,0\na,wave,,0"))
    assert (tmp_path / "out.csv").read_text() == "video,label,frame\na,wave,3\na,wave,\n"


def test_a_table_without_rows_round_trips(tmp_path):
    write_table(tmp_path / "out.csv", complete(pd.DataFrame()))
    assert_frame_equal(read_table(tmp_path / "out.csv"), complete(pd.DataFrame()))


def test_rows_without_an_instance_stand_alone_in_any_order():
    rows = pd.DataFrame(
        {"video": "a", "label": "wave", "instance": ["", "#1", "", ""], "frame": [9, 5, 1, 4]}
    )
    table = complete(rows)
    assert table.instance.is_unique
    assert table.instance.tolist() == complete(rows[::-1]).instance.tolist()[::-1]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("video,label,start,end", " Video ,LABEL,Start (s),end_time"),
        CLEAN.replace("start,end", "Start (m:ss),End time [sec]"),
        "Video\n" + CLEAN,
        "Labels, second pass\n\n" + CLEAN,
        CLEAN.replace("\nb", "\n,,,\n\n  \nb"),
        CLEAN.replace("\n", ",\n").replace("end,", "end,notes").replace("75.1,", '75.1,"so,\nso"'),
        CLEAN.replace("\nb", ",\nb"),
        CLEAN.replace("b,sit", "video,label,start,end\nb,sit"),
        CLEAN.replace("75.1", "1:15.1").replace("3600", "1:00:00").replace("3725.25", "62:05.25"),
        CLEAN.replace("3725.25", '"3,725.25"').replace("3600", '"3,600"'),
        CLEAN.replace("a,wave", "a, Wave ").replace("sit down", "sit  down"),
    ],
)
def test_files_as_people_save_them(read, text):
    assert_frame_equal(read(text), table_of(CLEAN), check_exact=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("start,end\na,w,1,2\n\na,w,5,2", "row 4: end is before start"),
        ("start,end\na,w,1,", "row 2: give all of start, end"),
        ("start,end\na,w,1,5,2,5", "row 2: has more cells"),
        ("start,end\na,w,1,2\na,w,1,5,2", "row 3: has more cells"),
        ("start,end\na,w,1,2\na,w,1,5,2,5", "row 3: has more cells"),
        ('time\na,w,1\n"b,w,2', "row 3: a quotation mark"),
        ("start,end\na,w,1,5,2,5\na,w,1,2\na,w,1,5,2", "rows 2, 4: has more cells"),
        ("start,stop\na,w,1,2", r"row 1: the column 'end' is missing.*\(stop\)"),
        ("time\na,w,soon", "row 2: time 'soon' is not a number"),
        ("time\na,w,1:75", "row 2: time '1:75' is not a time"),
        ("time\na,w,-1", "row 2: time is negative"),
        ("time\na,w,inf", "row 2: time is not a finite"),
        ('time\na,w,"1,234"', "row 2: time '1,234' is ambiguous"),
        ("time\na,,3", "row 2: has times but no label"),
        ("time,Time (s)\na,w,3,3", "2 columns for 'time'"),
        ("frame\na,w,1.5", "row 2: frame is not a whole number"),
        ("frame\n,w,1", "row 2: the video is not named"),
        ("frame,x1,y1,x2,y2\na,w,1,5,5,,", "row 2: give all of x1"),
        ("frame,x1,y1,x2,y2\na,w,1,50,50,20,90", "row 2: x2 is less than x1"),
        ("x1,y1,x2,y2\na,w,5,5,9,9", "row 2: a box or point needs a time"),
        ("bounds\na,w,within", "row 2: 'within' needs a start"),
        ("split\na,w,val", "row 2: split 'val' is not one of train, test"),
        ("split\na,w,train\na,v,Test", "row 3: video 'a' is in both"),
        ("split\na,w,train\nb,w,", "row 3: video 'b' has no split"),
        ("group\na,w,x\na,v,y", "row 3: video 'a' is in two groups"),
        ("split,group\na,w,train,x\nb,w,test,x", "row 3: the group of video 'b' is in both"),
        ("split\na,w,\na,,", "row 3: video 'a' has both an action and an empty label"),
        ("instance,start,end\na,w,1,0,5\na,w,1,0,6", "row 3: one instance .* two values for end"),
        ("instance,frame,score\na,w,1,0,0.5\na,w,1,1,0.6", "row 3: one instance .* two values for score"),
        ("instance,start,end,time\na,w,1,0,5,\na,w,1,,,7", "row 3: time is outside"),
        ("instance,frame,x,y\na,w,1,0,5,5\na,w,1,0,5,6", "row 3: one instance .* two places"),
    ],
)
def test_mistakes_name_file_row_and_cause(read, text, message):
    with pytest.raises(UserError, match=rf"labels\.csv.*{message}"):
        read("video,label," + text)


def test_three_digits_after_a_mark_are_judged_by_the_rest_of_the_file(read):
    assert read("video;label;start;end\na;w;1;1,234").end[0] == 1.234
    assert read("video;label;start;end\na;w;2,5;1.234").end[0] == 1234
    assert read("video;label;start;end\na;w;0.5;1.234").end[0] == 1.234
    with pytest.raises(UserError, match="ambiguous"):
        read("video;label;start;end\na;w;1;1.234")


def test_files_that_are_no_label_table(read, tmp_path):
    with pytest.raises(UserError, match=r"'video' and 'label'.*clip,action"):
        read("clip,action\na,wave\n")
    with pytest.raises(UserError, match="not UTF-8"):
        read("video,label\ncafé,wave\n", "cp1252")
    with pytest.raises(UserError, match=r"absent\.csv: cannot be read"):
        read_table(tmp_path / "absent.csv")
    (tmp_path / "cut.csv.gz").write_bytes(gzip.compress(CLEAN.encode())[:-12])
    with pytest.raises(UserError, match="cannot be read"):
        read_table(tmp_path / "cut.csv.gz")


def test_a_label_is_one_however_its_accent_is_encoded(read):
    assert read("video,label\na,caf\u00e9\nb,cafe\u0301\n").label.nunique() == 1


def test_a_mistake_on_every_row_makes_a_message_of_bounded_length(read):
    with pytest.raises(UserError, match=r"rows 52-1001: 950 more like this: time 'x50'") as error:
        read("video,label,time\n" + "".join(f"a,w,x{row}\n" for row in range(1000)))
    assert len(str(error.value).splitlines()) == 52
