import os
import pickle
import shutil
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from consolibench.catalogue import lookup
from consolibench.core.errors import UsageError
from consolibench.core.workspace import Workspace
from consolibench.execution.planning import make_plan
from consolibench.family.registry import load_family
from consolibench.images.data.dataset import load
from consolibench.images.data.published import LocalCopy, find_copy


@pytest.mark.parametrize(
    ("task", "form", "folder"),
    [
        ("mnist", "idx_gz", "mnist"),
        ("mnist", "idx", "MNIST/raw"),
        ("mnist", "parquet", "mnist/mnist"),
        ("fashion-mnist", "idx_gz", "FashionMNIST/raw"),
        ("emnist", "emnist", "emnist"),
        ("emnist", "emnist", "EMNIST/raw"),
        ("emnist-letters", "emnist", "emnist_letters"),
        ("emnist-letters", "emnist", "EMNIST/raw"),
        ("svhn", "mat", "svhn"),
        ("svhn", "mat", "."),
        ("svhn", "parquet", "svhn/cropped_digits"),
        ("cifar10", "cifar_python", "cifar-10-batches-py"),
        ("cifar10", "cifar_binary", "CIFAR-10/cifar-10-batches-bin"),
        ("cifar10", "cifar_archive", "cifar10"),
        ("cifar10", "parquet", "cifar10"),
        ("cifar100", "cifar_python", "cifar-100-python"),
        ("cifar100", "cifar_binary", "CIFAR-100/cifar-100-binary"),
        ("cifar100", "cifar_archive", "."),
        ("cifar100", "parquet", "cifar100/cifar100"),
        ("cifar100", "class_folders", "cifar100"),
    ],
)
def test_each_published_form_gives_the_images_back(generate, workspace, task, form, folder):
    copy = generate(task)
    copy.write(form, Path("data", folder))
    assert copy.is_in(load(copy.source, workspace))


def test_we_read_svhn_as_torchvision_does(generate, workspace, monkeypatch):
    from torchvision.datasets import SVHN

    copy = generate("svhn")
    copy.write("mat", Path("data"))
    monkeypatch.setattr(SVHN, "_check_integrity", lambda self: True)
    theirs = {split: SVHN("data", split) for split in copy.splits}
    copy.splits = {split: (s.data.transpose(0, 2, 3, 1), s.labels) for split, s in theirs.items()}
    assert copy.is_in(load(copy.source, workspace))


def test_we_read_cifar100_as_torchvision_does(generate, workspace, monkeypatch):
    from torchvision.datasets import CIFAR100

    copy = generate("cifar100")
    copy.write("cifar_python", Path("data", CIFAR100.base_folder))
    for file in Path("data", CIFAR100.base_folder).iterdir():  # the real ones have such keys
        batch = pickle.loads(file.read_bytes())
        file.write_bytes(pickle.dumps({name.decode(): value for name, value in batch.items()}))
    monkeypatch.setattr(CIFAR100, "_check_integrity", lambda self: True)
    monkeypatch.setattr(CIFAR100, "_load_meta", lambda self: None)
    theirs = {split: CIFAR100("data", split == "train") for split in copy.splits}
    copy.splits = {split: (s.data, np.array(s.targets)) for split, s in theirs.items()}
    assert copy.is_in(load(copy.source, workspace))


def test_a_missing_class_folder_does_not_shift_the_other_classes(generate, workspace):
    copy = generate("cifar100")
    copy.write("class_folders", Path("data/cifar100"))
    shutil.rmtree("data/cifar100/test/class_07")
    with pytest.raises(UsageError, match="test has pictures in 99 folders"):
        load(copy.source, workspace)


def test_a_plan_looks_for_the_files_once(generate, workspace, ask, monkeypatch):
    generate("mnist").write("idx", Path("data/mnist"))
    monkeypatch.setattr("consolibench.images.data.dataset.find_copy", spy := Mock(wraps=find_copy))
    make_plan(ask("online", "dropout", task="mnist"), workspace)
    assert spy.call_count == 1


def test_format_and_order_do_not_matter_but_one_pixel_does(generate, workspace):
    copy = generate("mnist")

    def dataset(form, name):
        copy.write(form, Path(name, "mnist"))
        return load(copy.source, Workspace(workspace.out, Path(f"cache-{name}"), (Path(name),)))

    first, second = dataset("idx", "a"), dataset("parquet", "b")
    assert first.fingerprint == second.fingerprint
    assert (first.split("train").inputs == second.split("train").inputs).all()
    copy.splits["test"][0][0, 0, 0] ^= 1
    assert dataset("idx", "c").fingerprint != first.fingerprint


def test_files_are_decoded_again_only_when_they_change(generate, workspace, monkeypatch):
    copy = generate("mnist")
    copy.write("idx", Path("data/mnist"))
    before = load(copy.source, workspace)
    with monkeypatch.context() as patch:
        patch.setattr(LocalCopy, "read", lambda self: pytest.fail("decoded again"))
        assert load(copy.source, workspace) == before
    copy.splits["train"][1][0] = 7
    copy.write("idx", Path("data/mnist"))
    assert load(copy.source, workspace) != before


def test_several_folders_are_searched_as_in_path(generate, workspace):
    copy = generate("mnist")
    copy.write("idx", Path("second/mnist"))
    folders = Workspace.locate(data_dir=os.pathsep.join(["absent", "data", "second"])).data_dirs
    assert copy.is_in(load(copy.source, replace(workspace, data_dirs=folders)))
    with pytest.raises(UsageError, match="absent does not exist"):
        load(copy.source, replace(workspace, data_dirs=folders[:1]))


@pytest.mark.parametrize(
    ("task", "form"),
    [
        ("mnist", "idx"),
        ("mnist", "idx_gz"),
        ("svhn", "mat"),
        *(("cifar10", f) for f in ("cifar_python", "cifar_binary", "cifar_archive", "parquet")),
    ],
)
def test_a_truncated_file_is_named(generate, workspace, task, form):
    copy = generate(task)
    copy.write(form, Path("data", task))
    victim = max(Path("data", task).iterdir(), key=lambda path: path.stat().st_size)
    victim.write_bytes(victim.read_bytes()[:-2000])
    with pytest.raises(UsageError, match=f"{victim.name}, which is truncated"):
        load(copy.source, workspace)


@pytest.mark.parametrize(
    ("form", "lost", "message"),
    [
        ("cifar_python", "data_batch_3", "only part of cifar10; it needs data_batch_1"),
        ("parquet", "train-00001-of-00002.parquet", "1 of the 2 Parquet files of the train"),
    ],
)
def test_a_missing_part_is_noticed(generate, workspace, form, lost, message):
    copy = generate("cifar10")
    copy.write(form, Path("data/cifar10"))
    Path("data/cifar10", lost).unlink()
    with pytest.raises(UsageError, match=message):
        load(copy.source, workspace)


def test_images_of_another_kind_are_refused(generate, workspace):
    generate("cifar10").write("parquet", Path("data/mnist"))
    with pytest.raises(UsageError, match=r"\(32, 32, 3\), not uint8 \(28, 28, 1\)"):
        load(generate("mnist").source, workspace)
    generate("emnist").write("idx", Path("data/fashion-mnist"))
    with pytest.raises(UsageError, match="labels run from 0 to 46, not 0 to 9"):
        load(generate("fashion-mnist").source, workspace)


def test_a_cifar_batch_cannot_run_code(generate, workspace):
    class Toucher:
        def __reduce__(self):
            return os.mkdir, ("touched",)

    copy = generate("cifar10")
    copy.write("cifar_python", Path("data/cifar10"))
    Path("data/cifar10/test_batch").write_bytes(pickle.dumps(Toucher()))
    with pytest.raises(UsageError, match="which no CIFAR batch does"):
        load(copy.source, workspace)
    assert not Path("touched").exists()


def test_another_copy_is_named_and_gets_no_released_encoder(generate, workspace, ask, caplog):
    generate("mnist").write("idx", Path("data/mnist"))
    (request,) = ask("online", task="mnist", protocol="standard")
    provenance = load_family("vision").plan(request, workspace)[0].runs[0].provenance
    assert provenance.data_differs
    assert provenance.model.startswith("trained-")
    assert "100 + 50 images, not 60,000 + 10,000" in caplog.text


@pytest.mark.parametrize(("task", "form"), [("svhn", "mat"), ("emnist", "emnist")])
def test_a_task_without_a_released_encoder_runs(generate, bench, task, form):
    generate(task).write(form, Path("data", task))
    done = bench(f"run --method refiner --task {task} --protocol quick --data-dir data --no-track")
    assert "on other data" in done.stdout


@pytest.mark.parametrize(
    "name", ["mnist", "fashion-mnist", "emnist-letters", "cifar10", "capacity", "frontier"]
)
def test_the_real_data_has_its_recorded_fingerprint_and_a_released_encoder(real_data, name):
    task, workspace = lookup.bundled_task(name), Workspace.locate(data_dir=real_data)
    if not find_copy(task.data, workspace.existing_data_dirs()):
        pytest.skip(f"BENCH_DATA holds no copy of {name}")
    facts = load_family("vision").prepare_data(task, workspace)
    assert facts["fingerprint"] == f"{task.data.fingerprint} (the task's own)"
    assert facts["encoder"] == "released for standard"


def test_the_real_letters_are_upright_and_start_at_a(real_data, workspace):
    folders = Workspace.locate(data_dir=real_data).existing_data_dirs()
    if not (copy := find_copy(lookup.bundled_task("emnist-letters").data, folders)):
        pytest.skip("BENCH_DATA holds no copy of emnist-letters")
    pixels, labels = copy.format.read(copy.files["test"], "test")
    assert np.bincount(labels).tolist() == [800] * 26
    letter_i = pixels[labels == 8, ..., 0].mean(0)
    assert letter_i[:, 12:16].sum() > 2 * letter_i[12:16].sum()


def test_mnist_in_the_place_of_fashion_mnist_is_refused(real_data, workspace):
    folders = Workspace.locate(data_dir=real_data).existing_data_dirs()
    if not (mnist := find_copy(lookup.bundled_task("mnist").data, folders)):
        pytest.skip("BENCH_DATA holds no copy of mnist")
    Path("data/fashion-mnist").symlink_to(mnist.folder)
    with pytest.raises(UsageError, match="holds mnist, not fashion-mnist"):
        load_family("vision").prepare_data(lookup.bundled_task("fashion-mnist"), workspace)
