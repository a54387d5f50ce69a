"""init, check, the examples, the tutorial and the installed wheel."""

import os
import re
import shlex
import site
import subprocess
import sys
import tomllib
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from made_up import ROOT, every_pair, world
from matchgap import cli
from matchgap.study import dataset


@pytest.fixture
def matchgap(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(*arguments, status=0):
        found = cli.main(list(map(str, arguments)))
        said = "".join(capsys.readouterr())
        assert found == status, said
        return re.sub(" +", " ", said)

    return call


def drafted():
    return tomllib.loads(Path("study.toml").read_text())["dataset"][0]


def test_the_tutorial_from_a_wheel_away_from_the_checkout(tmp_path):
    home = tmp_path / "my audit é"
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", home, ROOT], check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home / "env"], check=True)
    pip = [sys.executable, "-m", "pip", "--python", home / "env/bin/python", "install", "--no-deps", "--no-index"]
    subprocess.run([*pip, *home.glob("*.whl")], check=True)
    # It borrows the libraries of this environment, whose own link to the checkout is not followed.
    [packages] = home.glob("env/lib/*/site-packages")
    (packages / "libraries.pth").write_text(site.getsitepackages()[0])
    assert {"hair.npz", "printnet.npz"} == {path.name for path in (packages / "matchgap/data/models").iterdir()}

    environment = os.environ | {"PATH": f"{home / 'env/bin'}{os.pathsep}{os.environ['PATH']}"}
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/first-audit.md").read_text(), re.DOTALL)
    for command in "".join(blocks).splitlines():
        if "--notebooks" in command:
            notebook = nbformat.read(path := home / "my-notebooks/03_verification_stats.ipynb", 4)
            notebook.cells.append(nbformat.v4.new_code_cell("print('edited, run by', mg.__file__)"))
            nbformat.write(notebook, path)
        subprocess.run(shlex.split(command), cwd=home, env=environment, check=True)
    summary = (home / "results/report.html").read_text().split("<h2>The notebooks")[0]
    assert "wrongly rejected (FNMR) more often for B than for A" in summary
    assert "What is left cannot be told from zero" in summary
    assert f"edited, run by {packages}" in (home / "my-results/report.html").read_text()


@pytest.mark.parametrize(
    ("kind", "only", "finding"),
    [
        (
            "scores",
            "03,06",
            r"\(FNMR\) more often for B than for A.*made alike in quality.*it shrinks, and no clear gap",
        ),
        ("candidates", "01,02,03,04,05", r"\(FNIR\) more often for B than for A.*only candidate lists"),
    ],
)
def test_the_other_examples(matchgap, kind, only, finding):
    matchgap("example", kind, "demo")
    study = Path("demo/study.toml")
    study.write_text(study.read_text().replace("# balance", "balance"))
    assert "A 80 240" in matchgap("check", study)
    matchgap("run", study, "--only", only, "--quick")
    assert re.search(finding, Path("results/report.html").read_text(), re.DOTALL)
    assert "is not empty" in matchgap("example", kind, "demo", status=2)


def test_init_guesses_columns_and_finds_matchers_and_check_counts_pairs(matchgap):
    samples, embeddings = world()
    pairs = every_pair(samples, embeddings)
    samples.set_axis(["File", "Who", "Sex"], axis=1).assign(Site=np.arange(len(samples)) % 3).to_excel(
        "people.xlsx", index=False
    )
    np.save("dlib.npy", embeddings)
    np.save("unrelated.npy", embeddings[1:])
    pairs.query("genuine or group == 'x'").to_csv("vendor.csv", index=False)
    matchgap("init", "people.xlsx")
    assert (drafted()["columns"], drafted()["groups"]) == ({"image": "file", "subject": "who"}, ["sex"])
    assert [(m["name"], m.get("metric")) for m in drafted()["matcher"]] == [("dlib", "euclidean"), ("vendor", None)]

    said, genuine = matchgap("check", "study.toml"), pairs.query("group == 'y'").genuine
    assert f"y {genuine.sum()} {(~genuine).sum()}\n" in said
    assert re.search(r"04 identification: yes, for [^;]*dlib\n05 quality: nothing to say", said)
    assert "exists already" in matchgap("init", "people.xlsx", status=2)


def test_init_on_a_table_of_pairs_with_a_column_per_matcher(matchgap):
    pairs = every_pair(*world()).set_axis(["p1", "p2", "vgg", "id1", "id2", "label", "_"], axis=1).drop(columns="_")
    genders = {f"g{side}": pairs[f"id{side}"].str[-1].astype(int).mod(2).map({0: "F", 1: "M"}) for side in (1, 2)}
    pairs.assign(senet=pairs.vgg / 2, label=pairs.label.astype(int), fold=1, **genders).to_csv("bfw.csv", index=False)
    matchgap("init", "bfw.csv")
    assert ([m["name"] for m in drafted()["matcher"]], drafted()["groups"]) == (["vgg", "senet"], ["gender"])
    assert "F 15" in matchgap("check", "study.toml")


@pytest.mark.parametrize(
    ("layout", "mode", "modality"), [("{g}/{s}/{n}.jpg", "RGB", "face"), ("{s}_{n}.png", "L", "fingerprint")]
)
def test_init_on_a_folder_of_images(matchgap, monkeypatch, layout, mode, modality):
    for number in range(8):
        path = Path("my images", layout.format(g="xy"[number // 4], s=f"s{number // 2}", n=number))
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new(mode, (9, 9)).save(path)
    matchgap("init", "my images")
    assert drafted()["modality"] == modality
    if modality == "fingerprint":
        assert "Fill in the groups" in matchgap("check", "study.toml", status=2)
        pd.read_csv("subjects.csv").assign(group=list("xxyy")).to_csv("subjects.csv", index=False)
    assert "y 2 4\n" in matchgap("check", "study.toml")

    monkeypatch.setattr(dataset, "find_spec", lambda name: None)
    assert "pip install '.[images]'" in matchgap("run", "study.toml", status=2)
