"""Results with round figures, as a GPU would give them."""

import dataclasses

from dslbench.experiments import all_experiments
from dslbench.experiments.train import TrainOptions
from dslbench.results.provenance import Environment, Run
from dslbench.results.store import Results

LABELS = {
    "ninetoothed": "NineToothed",
    "triton": "Triton",
    "torch": "PyTorch",
    "stock": "Stock",
    "dense": "Dense",
}
HOSTILE = r"=1+1 **a** <b>&amp; [c](d) `e` x_y_z|$m$ \input{f} ~~g~~ #h --i é中"
RUN = Run(environment=Environment(hardware="Some GPU", timer="gpu", collect_env="A log"))
# In microseconds.
TIMES = {
    "mm": {"ninetoothed": (400, 200), "triton": (300, 100), "torch": (100, 150)},
    "silu": {"ninetoothed": (20, 20), "triton": (10, 10), "torch": (80, 40)},
}


def typed(fields):
    return all_experiments()[fields["experiment"]].record.model_validate(fields)


def operator_record(operator, backend, variant, microseconds, **changes):
    return typed(_operator_fields(operator, backend, variant, microseconds) | changes)


def _operator_fields(operator, backend, variant, microseconds):
    return {
        "experiment": "ops",
        "task": f"{operator}((8, 16), (16,))",
        "operator": operator,
        "size": "paper",
        "dtype": "float16",
        "core": True,
        "compile_mode": "default",
        "backend": backend,
        "label": LABELS[backend],
        "variant": variant,
        "status": "ok",
        "error": {"max": 5e-4, "rms": 2e-4},
        "limits": {"max": 2e-2, "rms": 4e-3},
        "allclose": {"other": True},
        "first_call_seconds": 2.0,
        "tuning": [{"candidates_tried": 8, "search_seconds": 1.5, "from_cache": False}],
        # The clocks drift from round to round, alike for everyone.
        "samples": [[microseconds * drift * 1e-6] * 3 for drift in (0.9, 1, 1.1)],
        "host_seconds": 3e-5,
        "flops": 4e10 if operator == "mm" else 1,
        "bytes": 2e7,
        "ceilings": {"bytes_per_second": 4e12, "flops_per_second": 1e15},
    }


def generation_record(backend, seconds, model="some/model", complete=True):
    fields = {
        "experiment": "generate",
        "model": model,
        "random_weights": False,
        "dtype": "bfloat16",
        "max_new_tokens": 128,
        "backend": backend,
        "label": LABELS[backend],
        "status": "ok",
        "coverage": None if backend == "stock" else {"left": {"Attn": 1}, "complete": complete},
        "logits": {
            "error": {"max": 0.1, "rms": 0.01},
            "limits": {"max": 0.2, "rms": 0.02},
            "top_token_agreement": 0.975,
        },
        "num_output_tokens": 128,
        "loop": "transformers" if backend == "stock" else "decoder",
        "startup_seconds": 12.0,
        "prefill_seconds": 0.01,
        "steps_per_second": 150.0,
        "bytes_per_second": 2.25e12,
        "share_of_ceiling": 0.75,
        "peak_bytes": 21e9,
        "weight_bytes": 16e9,
        "cache_bytes": 4e9,
        "samples": [[seconds]] * 3,
    }
    return typed(fields)


def gpu_results():
    results = Results([RUN])
    for operator, times in TIMES.items():
        for backend, pair in times.items():
            variants = ("eager", "compiled") if backend == "torch" else ("plain", "tuned")
            results.add(map(operator_record, [operator] * 2, [backend] * 2, variants, pair))
    results.add(map(generation_record, LABELS, (4, 2, 1, 8)))
    for active, scale in ((100, 1), (1000, 10)):
        results.add([gather_record(active, "triton", "tuned", 50 * scale)])
        for mode, selective, dense in (("eager", 200, 500), ("compiled", 300, 400)):
            results.add([gather_record(active, "torch", mode, selective * scale)])
            results.add([gather_record(active, "dense", mode, dense)])
    results.add(
        map(training_record, ("dense", "triton", "triton"), (0, 0, 1), (20, 16, 99), (3, 4, 4.2))
    )
    return results


def gather_record(active, backend, variant, microseconds):
    sizes = {"batch": 4, "features": 8, "neurons": 1000, "active": active, "peak_bytes": 2**20}
    return operator_record("mm", backend, variant, microseconds, experiment="gather", **sizes)


def training_record(backend, seed, milliseconds, loss):
    recipe = dataclasses.asdict(TrainOptions()) | {"text": "my_play.txt", "tokenizer": "a_b"}
    del recipe["d_model"]
    fields = {
        "experiment": "train",
        "task": "gpt",
        "recipe": recipe,
        "dtype": "float32",
        "seed": seed,
        "d_model": 512,
        "backend": backend,
        "label": LABELS[backend],
        "status": "ok",
        "parameters": 44_800_000,
        "active_share": 1 if backend == "dense" else 0.125,
        "samples": [[milliseconds / 1e3]] * 3,
        "training_loss": [9] * 450 + [loss] * 50,
        "validation_steps": [250, 500],
        "validation_loss": [9, loss + 1],
    }
    return typed(fields)
