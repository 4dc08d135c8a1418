"""`dslbench bundle`, and the script that repeats a folder's runs."""

import json
import re
import subprocess
import zipfile

import pytest

from dslbench.cli import main
from dslbench.experiments import load_results
from dslbench.experiments.code import CodeRecord, Piece
from dslbench.experiments.code.command import count
from dslbench.report.recipe import recipe
from dslbench.results.provenance import Git
from dslbench.results.store import Results
from tests.harness.reading import macros, write_report
from tests.harness.samples import RUN, generation_record, gpu_results, operator_record
from tests.support import ROOT

COMMENT = "# By Ada Quill (ada@lab.example.org), see https://example.org/aquill/NineToothedKernels"
SECRETS = (
    r"ninetoothed|\bntl\b|aquill|quill|example|/home|/scratch|My Models|node17|c0ffee|lab-42|mysel"
)


@pytest.fixture
def results(monkeypatch):
    """With what gives an author away in every place that holds text."""
    monkeypatch.setattr("getpass.getuser", lambda: "myself")
    monkeypatch.setattr("socket.gethostname", lambda: "node17.cluster")
    model = "/scratch/My Models/ninetoothed-ft"
    environment = RUN.environment.but(
        git=Git(commit="c0ffee" * 6, dirty=False),
        packages={"ninetoothed": "0.26", "torch": "2.11"},
        installed={"ninetoothed": "0.26", "torch": "2.11", "aquill-tools": "1"},
        collect_env="[pip3] ninetoothed @ file:///home/aquill/src",
    )
    arguments = ["run", "--model", model, "--slurm-options", "account=lab-42"]
    settings = {"backends": ["ninetoothed", "triton"], "model": model, "tuning_budget": 8}
    settings["added_backends"] = ["/home/aquill/backends/mine"]
    made = gpu_results()
    made.runs = [RUN.but(environment=environment, arguments=arguments, settings=settings)]
    made.add(count(["mm"], ["forward"], ["ninetoothed", "triton"]).records.values())
    made.records["code/mm/ninetoothed/plain"].counted[0].source += f"\n{COMMENT}"
    reason = "myself on NODE17: ~/x/libninetoothed.so, /home/aquill/k.py: no ntl.exp"
    made.add(
        [operator_record("silu", "ninetoothed", "plain", 1).but(status="failed", reason=reason)]
    )
    generated = generation_record("ninetoothed", 1, model=model)
    made.add([generated.but(coverage=generated.coverage.but(backend="ninetoothed"))])
    return made


@pytest.fixture
def bundle(results, tmp_path, capsys):
    """Run the command, unpack the archive, and return its files' text."""

    def bundle(*options):
        results.save(tmp_path)
        assert main(["bundle", str(tmp_path), *options]) == 0
        out, bundle.said = capsys.readouterr()
        with zipfile.ZipFile(out.strip()) as archive:
            archive.extractall(tmp_path)
            names = archive.namelist()
            return {name.removeprefix("artifact/"): archive.read(name).decode() for name in names}

    return bundle


def commands(script, failing=""):
    """The arguments of each call that the script makes, and its exit status."""
    stub = f'dslbench() {{ printf "%s\\n" "$@" ""; [ "$3" != "{failing}" ]; }}\n'
    done = subprocess.run(
        ["sh", "-c", stub + script, "repeat.sh", "out"], capture_output=True, text=True
    )
    return [call.split("\n") for call in done.stdout.strip().split("\n\n")], done.returncode


def unordered(value):
    if isinstance(value, dict):
        return {name: unordered(part) for name, part in value.items()}
    return sorted(value, key=str) if isinstance(value, list) else value


def test_the_archive_holds_the_results_and_every_counted_piece(bundle, results, tmp_path):
    files = bundle()
    assert load_results(tmp_path / "artifact") == results
    assert files["requirements-pinned.txt"] == "ninetoothed==0.26\ntorch==2.11\naquill-tools==1\n"
    assert "c0ffeec0ffee" in files["repeat.sh"]
    for record in results.of(CodeRecord):
        for piece in record.counted:
            path = f"sources/{record.backend}/{piece.module.replace('.', '/')}.py"
            assert piece.source in files[path]
    first = (tmp_path / "artifact.zip").read_bytes()
    bundle()
    assert (tmp_path / "artifact.zip").read_bytes() == first


def test_a_blind_archive_gives_nobody_away(bundle):
    def found(files):
        return {one.lower() for one in re.findall(SECRETS, json.dumps(files), re.IGNORECASE)}

    assert len(found(bundle())) == len(SECRETS.split("|"))
    files = bundle("--rename", "ninetoothed=Our DSL", "--hide", "Ada Quill")
    assert found(files) == set()
    assert "warning" not in bundle.said
    assert files["requirements-pinned.txt"] == "torch==2.11\n"
    assert "our_dsl_lang.dot(" in files["sources/our_dsl/ops/our_dsl/kernels/mm.py"]
    assert "tl.dot(" in files["sources/triton/ops/triton/kernels/mm.py"]
    ((_, *call),), _ = commands(files["repeat.sh"])
    assert " ".join(call) == (
        "--backends our_dsl triton --model our_dsl-ft --tuning-budget 8 --add-backend mine "
        "--output-dir out"
    )


def test_a_blind_archive_gives_the_same_figures(bundle, results, tmp_path, text_only):
    bundle("--rename", "ninetoothed=Ours")
    write_report(load_results(tmp_path / "artifact"), tmp_path / "artifact")
    write_report(results, tmp_path)
    before, after = macros(tmp_path), macros(tmp_path / "artifact")
    assert "dslTokensOursPlain" in after
    del before["dslVersionNinetoothed"]
    assert {name.replace("Ninetoothed", "Ours"): one for name, one in before.items()} == after


def test_a_package_and_a_one_letter_import_of_another_name(bundle, results):
    source = "@mylang.jit\ndef kernel(x):\n    return T.copy(x.T.shape, math.e)"
    piece = Piece(name="ops.added_mine.kernel", source=source, helper=False)
    record = results.records["code/mm/triton/plain"]
    results.add(
        [record.but(backend="mine", label="My Lang", counted=[piece], not_counted=["mylang"])]
    )
    assert bundle("--rename", "mine=A")["sources/a/ops/added_a.py"] == (
        "@a_lang2.jit\ndef kernel(x):\n    return a_lang.copy(x.T.shape, math.e)\n"
    )


def test_a_name_that_is_left_is_reported(bundle):
    bundle("--rename", "triton=Triton 2")
    assert "still holds 'triton'" in bundle.said


def test_cases_that_would_become_one_are_refused(results, tmp_path, capsys):
    results.add(generation_record("triton", 1, model=f"/{name}/model") for name in "ab")
    results.save(tmp_path)
    assert main(["bundle", str(tmp_path), "--rename", "triton=A"]) == 2
    assert "two cases differ only in" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("nowhere", "cannot read"),
        (". --output results.json", "must end in .zip"),
        (". --output no/such.zip", "cannot write no/such.zip"),
        (". --rename cuda=X", "unknown backend 'cuda'"),
        (". --hide For", "cannot hide 'For'"),
        (". --hide x", "two characters or more"),
    ],
)
def test_a_wrong_call(call, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    gpu_results().save(tmp_path)
    assert main(["bundle", *call.split()]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["results.json"]


@pytest.mark.parametrize(
    "paths", [("docs/h100", "docs/h100/search.json", "docs/h200"), ("tests/fixtures/schema-1",)]
)
def test_the_script_repeats_every_run_from_its_settings_alone(paths, on_a_gpu):
    runs = [run.but(arguments=[]) for path in paths for run in load_results(ROOT / path).runs]
    calls, status = commands(recipe(Results(runs))["repeat.sh"])
    assert (len(calls), status) == (len(runs), 0)
    for (_, *call), run in zip(calls, runs, strict=True):
        first = call.index("--backends") + 1
        last = first + len(run.settings["backends"])
        assert call[first:last] == run.settings["backends"]
        call[first:last] = ["torch"]  # The others need not be installed.
        again = on_a_gpu(*call).begun(run.environment).settings
        for name in again.keys() & run.settings.keys() - {"backends", "operators"}:
            stored = run.settings[name]
            expected = again[name] | stored if isinstance(stored, dict) else stored
            assert unordered(again[name]) == unordered(expected)
        assert {*again["operators"]} >= {*run.settings["operators"]}


def test_the_script_goes_on_after_a_failure_and_quotes_its_arguments():
    def run(operator, version):
        arguments = ["run", "--ops", operator, "--output-dir", "/old", "--resume"]
        environment = RUN.environment.but(installed={"torch": version})
        return RUN.but(arguments=arguments, settings={"retune": True}, environment=environment)

    files = recipe(Results([run("mm", "1"), run("$(a) 'b'", "2")]))
    calls, status = commands(files["repeat.sh"], failing="mm")
    assert (calls[1], status) == (
        ["run", "--ops", "$(a) 'b'", "--retune", "--output-dir", "out"],
        1,
    )
    assert files["requirements-pinned-1.txt"] == "torch==1\n"
    assert files["requirements-pinned.txt"] == "torch==2\n"
