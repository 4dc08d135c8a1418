"""A wrong call gives one line and status 2, before any long work."""

import json
import os

import pytest
import transformers

from dslbench.cli import main
from dslbench.experiments import load_results
from tests.harness.samples import gpu_results
from tests.models.tiny import tiny


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch, offline):
    monkeypatch.chdir(tmp_path)
    # As it stands, so that what a command sets is undone.
    monkeypatch.setenv("TRITON_INTERPRET", os.environ.get("TRITON_INTERPRET", "0"))


def refusal(capsys, *arguments):
    assert main([str(argument) for argument in arguments]) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    return err


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            "run --backends triton cobol",
            "backend 'cobol'; choose from cuda, gluon, helion, liger, ninetoothed",
        ),
        ("run --ops matmul", "operator 'matmul'; choose from add, addmm, bmm"),
        ("run --experiments all", "experiment 'all'; choose from code, ops, generate"),
        ("run --device tpu", "device 'tpu'; choose from"),
        ("run --device cuda:99", "device 'cuda:99'; choose from"),
        (
            "run --model random:huge",
            "'random:huge'; choose from random:tiny, random:tiny-moe, random:llama-1b",
        ),
        ("run --model ./no/such/folder", "cannot load model './no/such/folder'"),
        ("run --model .", "cannot load model '.'"),
        ("run --dtype int8", "float16"),
        ("run --max-new-tokens 0", "--max-new-tokens: must be a whole number from 1 up"),
        ("run --seed 99999999999999999999", "--seed: must be below"),
        ("run --rounds 1", "--rounds: must be a whole number from 2 up"),
        ("run --gather-step 0", "--gather-step: must be a whole number from 1 up"),
        ("run --train-active-share 10", "--train-active-share: must be above 0, and at most 1"),
        ("run --train-learning-rate nan", "--train-learning-rate: must be above 0"),
        ("run --train-d-model 100 --train-heads 8", "--train-heads 8 must divide"),
        ("run --train-steps 3 --train-warmup-steps 3", "no step to time"),
        ("run --train-text nowhere.txt", "cannot read nowhere.txt"),
        ("run --train-tokenizer .", "cannot load tokenizer '.'"),
        ("run --sizes huge", "size 'huge'; choose from paper, prefill"),
        ("run --loop mine", "decoder"),
        ("infer", "--prompts"),
        ("infer --prompts x --backend cobol", "backend 'cobol'; choose from"),
        ("infer --prompts x --device mps", "device 'mps'; choose from"),
        ("infer --prompts x --model random:", "choose from random:tiny"),
        ("infer --prompts x --max-new-tokens 1000000000000", "must be at most 1,000,000,000"),
        (
            "infer --prompts a b c --model random:tiny --max-new-tokens 999999999",
            "needs at least 1,",
        ),
        ("check --device cpu --sanitize", "--sanitize needs a GPU"),
        ("check --target sm_70", "sm_89"),
        ("check --target sm_89 --sanitize", "not allowed with"),
        ("check --target sm_89 --device cpu", "--target uses no device"),
        ("check --target sm_89 --backends torch", "no backend of --backends has a kernel for"),
        ("check --tuning-budget 2", "only with --target"),
        ("check --backends liger --ops mm", "no backend of --backends has an operator of"),
        ("code --ops fft", "operator 'fft'"),
        ("code --backends torch", "only a DSL"),
        ("report nowhere", "cannot read nowhere/results.json"),
    ],
)
def test_a_wrong_call_names_its_cause_and_writes_nothing(call, message, capsys, tmp_path):
    assert message in refusal(capsys, *call.split())
    assert not list(tmp_path.iterdir())


def test_an_unwritable_folder(capsys, tmp_path):
    (tmp_path / "file").touch()
    assert "cannot write to the folder file/out" in refusal(
        capsys, "run", "--output-dir", "file/out"
    )


@pytest.mark.parametrize("command", [["report", "."], ["run", "--output-dir", "."]])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"schema_version": 1, "ru', "not valid JSON"),
        ("[]", "not a results file"),
        ('{"schema_version": 1, "runs": [{}], "records": {}}', "runs[0] lacks 'environment'"),
        ('{"schema_version": 2}', "schema version 2"),
    ],
)
def test_a_results_file_that_cannot_be_read_is_kept(command, content, message, capsys, tmp_path):
    (tmp_path / "results.json").write_text(content)
    assert message in refusal(capsys, *command)
    assert (tmp_path / "results.json").read_text() == content


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_results_file_that_an_editor_saved_reads_the_same(encoding, tmp_path):
    gpu_results().save(tmp_path)
    path = tmp_path / "results.json"
    edited = json.dumps(json.loads(path.read_text()), indent=4, sort_keys=True)
    path.write_text(edited, encoding=encoding, newline="\r\n")
    assert load_results(tmp_path) == gpu_results()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"max": 0.0005', '"max": "n/a"', "error.max holds 'n/a'. Input should be a valid number"),
        ('"host_seconds": 3e-05', '"host_seconds": NaN', "plain: host_seconds holds nan"),
        ('"d_model": 512', '"d_model": null', "dense: d_model holds None"),
        ('"label"', '"name"', "plain lacks 'label'"),
        (
            '"label": "NineToothed"',
            '"label": 9',
            "plain: label holds 9. Input should be a valid string",
        ),
        ('"run": 0', '"run": 1', "plain names run 1, and the file has 1"),
        ('"ceilings"', '"roofs"', "plain lacks 'ceilings'"),
        ('"samples": [[', '"samples": [[-', "plain: samples.0.0 holds -0.0003"),
        ('"records": {', '"records": {"odd": 5, ', "odd: it holds 5"),
        ('"samples"', '"times"', "plain lacks 'samples'"),
    ],
)
def test_a_damaged_record_is_named(old, new, message, capsys, tmp_path):
    gpu_results().save(tmp_path)
    path = tmp_path / "results.json"
    path.write_text(path.read_text().replace(old, new, 1))
    assert message in refusal(capsys, "report", ".")


def test_code_prints_latex(capsys):
    assert main(["code", "--ops", "mm"]) == 0
    assert " & NineToothed & " in capsys.readouterr().out


def test_infer_prints_one_json_object(capsys):
    call = "--model random:tiny --max-new-tokens 2 --backend torch --num-warmup-iterations 1"
    assert main(["infer", "--prompts", "a b c", "d", *call.split()]) == 0
    result = json.loads(capsys.readouterr().out)
    assert [text.split(" <")[0] for text in result["strings"]] == ["a b c", "d"]
    assert (result["num_input_tokens"], result["num_output_tokens"]) == (3, 2)
    assert result["num_tokens_per_second"] == 2 / result["average_time"]
    assert len(result["samples"]) == 1
    assert result["random_weights"]
    assert result["coverage"]["complete"]
    assert result["loop"] == "decoder"
    assert main(["infer", "--prompts", "a b c", "d", *call.split(), "--loop", "transformers"]) == 0
    other = json.loads(capsys.readouterr().out)
    assert other["loop"] == "transformers"
    assert [text.split()[:-1] for text in other["strings"]] == [
        text.split()[:-1] for text in result["strings"]
    ]


def test_a_loop_that_cannot_run_the_model_is_refused_before_its_weights_are_read(capsys, tmp_path):
    transformers.GPT2Config().save_pretrained(tmp_path / "model")
    call = "infer --prompts x --model model --loop decoder"
    assert "cannot run this model: it is a GPT2LMHeadModel" in refusal(capsys, *call.split())


def test_a_wrong_retune_variable(capsys, monkeypatch):
    monkeypatch.setenv("DSLBENCH_RETUNE", "yes")
    assert "DSLBENCH_RETUNE must be 0 or 1" in refusal(capsys, "run")


def test_a_checkpoint_that_lacks_weights_is_refused(capsys, tmp_path):
    model = tiny("llama")
    some = {name: one for name, one in model.state_dict().items() if "up_proj" not in name}
    model.save_pretrained(tmp_path / "model", state_dict=some)
    transformers.ByT5Tokenizer().save_pretrained(tmp_path / "model")
    assert main(["infer", "--prompts", "x", "--model", "model", "--backend", "torch"]) == 2
    assert "its files lack 2 of its weights, such as model.layers.0" in capsys.readouterr().err
