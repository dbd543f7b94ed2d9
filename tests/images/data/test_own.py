"""A user's own data, in the forms that people keep it in."""

import io
import logging
import os
import shutil
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from PIL import ExifTags, Image
from pyarrow import parquet

import consolibench
from consolibench.catalogue import lookup
from consolibench.core.errors import UsageError
from consolibench.family.data import DataSource
from consolibench.images.data.dataset import find_source

RANDOM = np.random.default_rng(0)
LABELS = np.arange(240) % 3
NAMES = np.array(["ant", "bee", "cat"])[LABELS]
PIXELS = (RANDOM.integers(0, 100, (240, 8, 8)) + 70 * LABELS[:, None, None]).astype(np.uint8)
TRACES = (RANDOM.normal(size=(240, 4)) + 4 * np.eye(4)[LABELS]).round(3)
TEST = np.arange(240) >= 180


def save_folders(root, *, split=False, change=lambda image, row: image):
    for row, (pixels, name) in enumerate(zip(PIXELS, NAMES, strict=True)):
        folder = Path(root, ("Test" if TEST[row] else "train") if split else "", name)
        folder.mkdir(parents=True, exist_ok=True)
        change(Image.fromarray(pixels), row).save(folder / f"{row}.{'PNG' if row % 2 else 'png'}")


def png(pixels):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "png")
    return buffer.getvalue()


def csv_text(separator=",", header="a,b,c,d,label"):
    rows = [[*map(str, trace), name] for trace, name in zip(TRACES, NAMES, strict=True)]
    return "\n".join(map(separator.join, [header.split(","), *rows])) + "\n"


def with_column(name, values):
    """Return the CSV, sorted by class, with one more column in front."""
    header, *rows = csv_text().splitlines()
    rows = [rows[row] for row in np.argsort(LABELS, kind="stable")]
    return "\n".join(map("{},{}".format, [name, *values], [header, *rows]))


def save_pictures(root, pixels, suffix, **options):
    """Save 90 pictures, which are enough with `test_share: 0.5`. Return the task's `data:`."""
    for row, picture in enumerate(pixels[:90]):
        Path(root, NAMES[row]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(Path(root, NAMES[row], f"{row}.{suffix}"), **options)
    return f"images: {root}, test_share: 0.5"


def test_folders_parquet_and_npz_of_the_same_images_are_the_same_data(read):
    save_folders("folders", split=True)
    for name, rows in {"train": ~TEST, "test": TEST}.items():
        table = {"picture": [png(p) for p in PIXELS[rows]], "Class": NAMES[rows].tolist()}
        Path("tables").mkdir(exist_ok=True)
        parquet.write_table(pa.table(table), f"tables/{name}-0.parquet")
    arrays = {"x_train": PIXELS[~TEST], "y_train": LABELS[~TEST]}
    np.savez("keras.npz", **arrays, x_test=PIXELS[TEST], y_test=LABELS[TEST])
    np.savez("a.npz", images=PIXELS[~TEST, None] / 255, labels=np.eye(3)[LABELS[~TEST]])
    np.savez("b.npz", images=PIXELS[TEST, None] / 255, labels=np.eye(3)[LABELS[TEST]])
    first, *others = (
        read(f"images: {p}") for p in ("folders", "tables", "keras.npz", "a.npz, test: b.npz")
    )
    assert others == [first] * 3
    pixels, labels = first.split("test")
    assert pixels.shape == (60, 8, 8, 1)
    assert (pixels.min((1, 2, 3)) // 70).tolist() == labels.tolist()


def test_stray_files_and_other_colour_modes_change_nothing(read, caplog):
    caplog.set_level(logging.INFO)
    save_folders("clean")
    modes = ["RGB", "RGBA", "P", "LA", "L"]
    save_folders("messy/unzipped", change=lambda image, row: image.convert(modes[row % 5]))
    for stray in ("README.txt", "ant/Thumbs.db", "ant/.DS_Store", "__MACOSX/ant/._0.png"):
        Path("messy/unzipped", stray).parent.mkdir(parents=True, exist_ok=True)
        Path("messy/unzipped", stray).write_text("stray")
    assert read("images: messy") == read("images: clean")
    assert "Files left out as not data (2)" in caplog.text


def test_mixed_sizes_take_the_median_and_one_colour_image_makes_all_colour(read):
    def change(image, row):
        return image.resize((90, 40)) if row % 7 == 0 else image.resize((16, 24))

    save_folders("images", change=change)
    assert read("images: images").shape == (24, 16, 1)
    Image.new("RGB", (5, 5), "red").save("images/ant/red.jpg")
    assert read("images: images").shape == (24, 16, 3)
    assert read("images: images, shape: [8, 8, 1]").shape == (8, 8, 1)


def test_a_missing_test_split_is_a_share_of_each_class_whatever_the_order(read):
    np.savez("one.npz", traces=TRACES, labels=NAMES)
    np.savez("other.npz", traces=TRACES[::-1], labels=NAMES[::-1])
    assert read("traces: one.npz") == read("traces: other.npz")
    assert np.bincount(read("traces: one.npz").split("test").labels).tolist() == [16] * 3
    assert read("traces: one.npz, test_share: 0.5").rows.test == 120


@pytest.mark.parametrize(
    "content",
    [
        csv_text().encode(),
        csv_text("\t").replace("\n", "\r\n").encode("utf-8-sig"),
        csv_text(";").replace(".", ",").encode(),
        csv_text(", ", "A,B,C,D,Class").encode(),
        ("My traces\n\n" * 25 + csv_text().replace("\n", "\n,,,,\n\n")).encode(),
        "".join(f"{n or ''},{line}\n" for n, line in enumerate(csv_text().splitlines())).encode(),
    ],
    ids=["clean", "windows", "decimal commas", "spaces", "title", "pandas"],
)
def test_a_csv_as_people_save_it_gives_the_traces(read, content):
    np.savez("clean.npz", traces=TRACES, labels=LABELS)
    Path("t.csv").write_bytes(content)
    assert read("traces: t.csv") == read("traces: clean.npz")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (csv_text(header="a,b,c,d,kind"), "nothing named label .* `label:` under `data:`"),
        (csv_text() + "1,2,ant\n", "Line 242 .* has 3 values, and the header 5"),
        (csv_text() + "1,2,n/a,4,ant\n", "'n/a' under c, which is no finite number"),
        (csv_text() + "1,2,3,4,\n", "Line 242 .* has no label"),
        (csv_text(";") + "1,500;2;3;4;ant\n", "decimal point or comma"),
        ("a b c d label\n" + "1 .1 .2 .3 .4 ant\n", "6 values, and the header 5.*row.names=FALSE"),
        ("1.0e+00 2.0e+00 3.0e+00\n" * 9, "has no header; add one"),
        ("a,b,label\n", "a header, but no rows"),
        (csv_text()[:2000].rpartition("\n")[0], "needs at least 40"),
    ],
    ids=lambda value: value[:20] if len(value) < 60 else "",
)
def test_a_broken_csv_names_the_cause(read, write, text, cause):
    write("t.csv", text)
    with pytest.raises(UsageError, match=cause):
        read("traces: t.csv")


@pytest.mark.parametrize(
    ("kind", "arrays", "cause"),
    [
        ("traces", {"x": TRACES, "y": NAMES.astype(object)}, "never unpickled"),
        ("traces", {"x": TRACES, "y": LABELS[:9]}, "one class for each row"),
        ("traces", {"x": TRACES * np.nan, "y": LABELS}, "240 traces .* hold NaN"),
        ("traces", {"x": PIXELS, "y": LABELS}, "write `images:`"),
        ("traces", {"x": TRACES, "y": TRACES[:, 0]}, "several examples of each"),
        ("traces", {"p": TRACES, "q": TRACES, "y": LABELS}, "the inputs could be any"),
        ("traces", {"Xtrain": TRACES, "ytrain": LABELS}, "name arrays as in x_train and y_train"),
        ("traces", {"x": TRACES * 0, "y": LABELS}, "only 1 different examples in 240"),
        (
            "traces",
            {"x": TRACES[:6][np.arange(240) % 6], "y": LABELS},
            "only 6 different examples in 240",
        ),
        ("traces", {"x": TRACES[:99], "y": LABELS[:99]}, "has 21 .* change `test_share:`"),
        ("images", {"x": PIXELS / 160, "y": LABELS}, "to 1.49.* `white:`"),
        ("images", {"x": PIXELS - 9.0, "y": LABELS}, "run from -9"),
    ],
)
def test_a_broken_npz_names_the_cause(read, kind, arrays, cause):
    np.savez("t.npz", **arrays)
    with pytest.raises(UsageError, match=cause):
        read(f"{kind}: t.npz")


def test_a_wrong_path_a_damaged_image_and_a_class_in_the_test_alone_are_named(read):
    with pytest.raises(UsageError, match="There is no images beside the task file"):
        read("images: images")
    save_folders("images", split=True)
    Path("images/train/ant/0.png").write_bytes(png(PIXELS[0])[:60])
    with pytest.raises(UsageError, match=r"Cannot read .*ant/0\.png"):
        read("images: images")
    Path("images/Test/cat").rename("images/Test/dog")
    Path("images/train/ant/0.png").unlink()
    with pytest.raises(UsageError, match=r"class dog of .* is in the test split alone"):
        read("images: images")


def test_files_are_joined_by_their_columns_names_and_an_unnamed_one_is_left_out(read, write):
    header, *rows = csv_text().splitlines()
    write("t/train.csv", "\n".join([header, *rows[:180]]))
    write(
        "t/test.csv", "\n".join(",".join(line.split(",")[::-1]) for line in [header, *rows[180:]])
    )
    write("t/all.csv", csv_text())
    arrays = {"traces": TRACES, "y": LABELS, "classes": NAMES[:3], "train_idx": np.arange(180)}
    np.savez("split.npz", **arrays, split=np.where(TEST, "test", "train"))
    np.savez(
        "pairs.npz", x=TRACES[~TEST], y=LABELS[~TEST], x_test=TRACES[TEST], y_test=LABELS[TEST]
    )
    assert read("traces: t") == read("traces: split.npz") == read("traces: pairs.npz")
    assert read("traces: t").rows.test == 60


def test_split_folders_may_be_wrapped_and_folders_of_folders_need_a_key(read):
    save_folders("plain", split=True)
    save_folders("kaggle", split=True)
    for old, new in {"train": "seg_trainset", "Test": "seg_test"}.items():
        Path("kaggle", new).mkdir()
        Path("kaggle", old).rename(Path("kaggle", new, new))
    assert read("images: kaggle") == read("images: plain")
    save_folders("flat")
    for row, path in enumerate(sorted(Path("flat").glob("*/*"))):
        outer, inner = path.parent.name, f"session {row % 2}"
        for folder in (Path("outer", outer, inner), Path("inner", inner, outer)):
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder)
    for level in ("outer", "inner"):
        with pytest.raises(UsageError, match=r"holds only folders .* `class_folder: outer`"):
            read(f"images: {level}")
        assert read(f"images: {level}, class_folder: {level}") == read("images: flat")


def test_an_index_with_fractions_is_a_feature_and_a_whole_one_needs_a_key(read, write):
    write("t.csv", with_column("refractive index", 1.5 + TRACES[:, 0] / 100))
    assert read("traces: t.csv").shape == (5,)
    write("t.csv", with_column("glycemic index", np.arange(240) % 70))
    with pytest.raises(UsageError, match=r"glycemic index may name the rows .* `keep:`"):
        read("traces: t.csv")
    assert read("traces: t.csv, ignore: glycemic index").shape == (4,)
    assert read("traces: t.csv, keep: Glycemic index").shape == (5,)


def test_arrays_that_are_not_used_are_named_and_a_lost_test_split_is_refused(read, caplog):
    arrays = {"x_train": TRACES, "y_train": LABELS, "x_test": TRACES, "y_true_test": LABELS}
    np.savez("t.npz", **arrays, weights=LABELS)
    with pytest.raises(UsageError, match=r"x_test, y_true_test would not be used; .*`ignore:`"):
        read("traces: t.npz")
    assert read("traces: t.npz, ignore: y_true_test, label: y_train").rows.test == 48
    assert "t.npz: weights, x_test." in caplog.text


def test_spaces_separate_values_as_savetxt_writes_them(read):
    np.savez("clean.npz", traces=TRACES, labels=LABELS)
    np.savetxt("t.txt", np.c_[TRACES, LABELS], header="a b c d label")
    assert read("traces: t.txt") == read("traces: clean.npz")


@pytest.mark.parametrize(("columns", "separator"), [(80_000, ","), (80_000, "\t"), (9000, ",")])
def test_a_huge_header_is_refused_at_once(read, write, columns, separator):
    write("t.csv", separator.join([*map("f{}".format, range(columns)), "label\n"]))
    start = time.process_time()
    with pytest.raises(UsageError, match=f"have {columns:,} numbers; .* from 2 to 8,192"):
        read("traces: t.csv")
    assert time.process_time() - start < 3


def test_floats_that_overshoot_a_little_keep_their_range(read):
    pixels = PIXELS.copy()
    pixels[:, 0, :2] = 0, 255
    np.savez("bytes.npz", x=pixels, y=LABELS)
    np.savez("floats.npz", x=pixels / 255 * 1.00002 - 0.00001, y=LABELS)
    assert read("images: floats.npz") == read("images: bytes.npz")


@pytest.mark.parametrize(
    ("suffix", "dtype", "white"),
    [("png", np.uint16, 255), ("png", np.uint16, 4095), ("tif", np.int32, 255)],
)
@pytest.mark.slow
def test_deep_pictures_that_are_dark_are_refused_without_their_white(read, suffix, dtype, white):
    plain = read(save_pictures("plain", PIXELS, "png"))
    deep = save_pictures("deep", np.rint(PIXELS * (white / 255)).astype(dtype), suffix)
    assert read(f"{deep}, white: {white}") == plain
    with pytest.raises(UsageError, match=r"nearly black: .* `white:`"):
        read(deep)


@pytest.mark.slow
def test_deep_pictures_are_read_in_their_usual_range_and_refused_beyond_it(read):
    plain = read(save_pictures("plain", PIXELS, "png"))
    assert read(save_pictures("sixteen", PIXELS * np.uint16(257), "png")) == plain
    assert read(save_pictures("floats", PIXELS / np.float32(255), "tif")) == plain
    with pytest.raises(UsageError, match=r"0\.tif run from .* `white:`"):
        read(save_pictures("wide", PIXELS * np.int32(2**20), "tif"))


@pytest.mark.parametrize(
    ("suffix", "options"), [("tif", {}), ("tif", {"compression": "tiff_lzw"}), ("png", {})]
)
@pytest.mark.slow
def test_a_picture_saved_on_its_side_is_upright(read, suffix, options):
    upright, exif = PIXELS[:, :4], Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    turned = save_pictures("turned", np.rot90(upright, axes=(1, 2)), suffix, exif=exif, **options)
    assert read(turned) == read(save_pictures("plain", upright, "png"))


def test_splits_without_class_folders_are_refused_but_a_train_may_be_a_class(read):
    data = save_pictures("images", PIXELS, "png")
    Path("images/ant").rename("images/train")
    assert read(data).rows.test == 45
    Path("images/bee").rename("images/test")
    with pytest.raises(UsageError, match="has no class folders"):
        read(data)


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e4, 0), (1, 1000)])
def test_traces_of_an_odd_scale_are_refused_until_standardise_is_given(read, scale, shift):
    traces = np.c_[TRACES, np.ones(240)] * scale + shift
    np.savez(
        "t.npz",
        x_train=traces[~TEST],
        y_train=LABELS[~TEST],
        x_test=traces[TEST],
        y_test=LABELS[TEST],
    )
    standard = read("traces: t.npz, standardise: true")
    with pytest.raises(UsageError, match=r"`standardise: true` .* `standardise: false`"):
        read("traces: t.npz")
    raw = read("traces: t.npz, standardise: false").split("test").inputs
    assert np.sort(raw, axis=0) == pytest.approx(np.sort(traces[TEST], axis=0))
    expected = (TRACES[TEST] - TRACES[~TEST].mean(0)) / TRACES[~TEST].std(0)
    test = np.sort(standard.split("test").inputs, axis=0)
    assert test == pytest.approx(np.c_[np.sort(expected, axis=0), np.zeros(60)], abs=1e-3)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [(np.arange(0, 180, 3), "one class alone"), ([0] * 60, "has 1 different examples")],
)
def test_a_test_split_that_can_measure_nothing_is_refused(read, rows, cause):
    np.savez("t.npz", x_train=TRACES, y_train=LABELS, x_test=TRACES[rows], y_test=LABELS[rows])
    with pytest.raises(UsageError, match=f"The test split .* {cause}"):
        read("traces: t.npz")


def test_too_few_to_validate_on_get_a_warning(read, caplog):
    np.savez("t.npz", x=TRACES[:40], y=LABELS[:40], x_test=TRACES[TEST], y_test=LABELS[TEST])
    read("traces: t.npz")
    assert "Of 40 training examples only 2 validate" in caplog.text


def test_a_file_changed_with_the_same_size_and_time_is_read_again(read, write):
    path = write("t.csv", csv_text())
    before, stat = read("traces: t.csv"), path.stat()
    time.sleep(0.02)  # a tick of the file system's clock
    path.write_text(csv_text().replace("ant", "dog"))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert read("traces: t.csv") != before


def test_what_the_first_readers_noted_in_the_cache_is_not_believed(read, write, workspace):
    path = write("t.csv", with_column("refractive index", 1.5 + TRACES[:, 0] / 100)).resolve()
    read("traces: t.csv, ignore: refractive index")
    wrong = find_source(lookup.find_task("task.yaml").data, workspace)
    options = {"test": None, "test_share": 0.2, "label": None, "ignore": [], "traces": str(path)}
    key = [1, options, [(str(path), path.stat().st_size, path.stat().st_mtime_ns)]]
    DataSource("", wrong.read, "data", key, workspace).load()
    assert read("traces: t.csv").shape == (5,)


def test_files_keep_the_fingerprints_that_version_0_1_0_gave_them(read, write):
    write("t.csv", with_column("sample index", range(240)))
    np.savez("t.npz", x=PIXELS / 255, y=LABELS, train_idx=np.arange(9))
    deep = save_pictures("deep", PIXELS * np.uint16(250), "png") + ", shape: [8, 16, 3]"
    found = [read(data).fingerprint for data in ("traces: t.csv", "images: t.npz", deep)]
    assert found == ["1f359b47ef0f0b79", "b68fcfd2d0377d4a", "3d56b8a076fbcceb"]


@pytest.mark.slow
def test_own_images_run_with_an_encoder_trained_for_them(write):
    save_folders("project/images")
    task = write("project/task.yaml", "name: own\nfamily: vision\ndata: {images: images}")
    (record,) = consolibench.run("replay", task, protocol="quick", seeds=1, track=False)
    assert record["metrics"]["test_accuracy"] > 0.6
    assert record["metrics"]["reconstruction_error"] < 0.04


@pytest.mark.slow
def test_own_traces_run_every_method_that_needs_no_images(bench, write):
    write("t.csv", csv_text())
    task = write("task.yaml", "name: own\nfamily: vision\ndata: {traces: t.csv}")
    records = consolibench.run("all", task, seeds=1, track=False)
    left_out = set(lookup.method_files("vision")) - {record["method"] for record in records}
    assert left_out == {"replay", "vib-encoder"}
    assert min(record["metrics"]["test_accuracy"] for record in records) > 0.9
    assert "steps.png" in bench("plot --task task.yaml").stdout
    assert "would replace t.csv" in bench("plot --task task.yaml --output t.png", code=2).stderr
    assert "needs 5 settings" in bench("plot --task task.yaml --figure frontier", code=2).stderr
    assert "Classes: ant (80), bee (80), cat (80)" in bench("data task.yaml").stderr
    with pytest.raises(UsageError, match="needs the autoencoder, and this task has traces alone"):
        consolibench.run("replay", task)
