"""Results with round figures, as a GPU would give them."""

from dslbench.results import Results

LABELS = {"ninetoothed": "NineToothed", "triton": "Triton", "torch": "PyTorch", "stock": "Stock"}
RUN = {"environment": {"hardware": "Some GPU", "timer": "gpu", "collect_env": "A log"}}
# In microseconds.
TIMES = {
    "mm": {"ninetoothed": (400, 200), "triton": (300, 100), "torch": (100, 150)},
    "silu": {"ninetoothed": (20, 20), "triton": (10, 10), "torch": (80, 40)},
}


def operator_record(operator, backend, variant, microseconds):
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
    return {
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
        "samples": [[seconds]] * 3,
    }


def gpu_results():
    results = Results([RUN])
    for operator, times in TIMES.items():
        for backend, pair in times.items():
            variants = ("eager", "compiled") if backend == "torch" else ("plain", "tuned")
            results.add(map(operator_record, [operator] * 2, [backend] * 2, variants, pair))
    results.add(map(generation_record, LABELS, (4, 2, 1, 8)))
    return results
