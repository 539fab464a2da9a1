"""The causes of lost time, each with one name and one colour everywhere, and their shares in a result."""

from dataclasses import dataclass
from typing import Optional

from .results import Fields, section
from .style import FAILURE, IDLE, USEFUL


@dataclass(frozen=True)
class Cause:
    name: str
    colour: str


# Paul Tol's "muted" scheme, which colour-blind readers can tell apart. Greys are idle time.
STEP_CAUSES = {
    "compute": Cause("Compute", USEFUL),
    "recompute": Cause("Recomputation", "#999933"),
    "optimizer": Cause("Optimizer", "#44AA99"),
    "tp": Cause("Tensor-parallel traffic", "#332288"),
    "cp": Cause("Context-parallel traffic", "#AA4499"),
    "ep": Cause("Expert traffic", "#882255"),
    "pp": Cause("Pipeline traffic", "#88CCEE"),
    "dp": Cause("Data-parallel traffic", "#CC6677"),
    "other_comm": Cause("Other traffic", "#000000"),
    "bubble": Cause("Pipeline bubble", IDLE),
    "wait": Cause("Waiting for slower peers", "#666666"),
}
SLOW_KERNELS = Cause("Kernels below peak", "#DDCC77")
INTERRUPTIONS = Cause("Failures and checkpoints", FAILURE)
RUN_CAUSES = {
    "checkpoint": Cause("Checkpoint stalls", FAILURE),
    "lost_work": Cause("Work lost to failures", FAILURE),
    "detection": Cause("Detecting failures", FAILURE),
    "restart": Cause("Restarting", FAILURE),
    "reload": Cause("Reloading checkpoints", FAILURE),
    "maintenance": Cause("Maintenance", FAILURE),
    "waiting": Cause("Waiting for repairs", FAILURE),
    "fewer_replicas": Cause("Running on fewer GPUs", FAILURE),
    "slowdown": Cause("Parts that are slow for a while", FAILURE),
    "stall": Cause("Stalls", FAILURE),
    "corruption": Cause("Work lost to corruption", FAILURE),
    "eviction": Cause("Evicting slow nodes", FAILURE),
    "groups_down": Cause("Replica groups down", FAILURE),
}


def step_seconds(fields: Fields) -> dict[Cause, float]:
    breakdown = section(fields, "step.breakdown_s")
    return {cause: breakdown.get(key, 0.0) for key, cause in STEP_CAUSES.items()}


def step_shares(fields: Fields) -> dict[Cause, float]:
    return {cause: seconds / fields["step.time_s"] for cause, seconds in step_seconds(fields).items()}


def narrow_precision(fields: Fields) -> Optional[str]:
    """"fp8" or "fp4", if the job trains in it and the result has the GPU's rate for it."""
    precision = fields.get("scenario.training.precision")
    has_rates = "step.mfu" in fields and f"scenario.cluster.gpu.tflops.{precision}" in fields
    return precision if precision in ("fp8", "fp4") and has_rates else None


def peak_name(fields: Fields) -> str:
    precision = narrow_precision(fields)
    return f"{precision.upper() if precision else '16-bit'} peak"


def share_in_step(fields: Fields) -> float:
    """The share of the peak that a step achieves. That is its MFU, unless it trains in FP8 or FP4: MFU is
    always a share of the 16-bit peak. A replayed trace has no MFU, so all of its compute counts."""
    if precision := narrow_precision(fields):
        return float(fields["step.tflops_per_gpu"] / fields[f"scenario.cluster.gpu.tflops.{precision}"])
    return float(fields.get("step.mfu", step_shares(fields)[STEP_CAUSES["compute"]]))


def useful_share(fields: Fields) -> float:
    """Of the peak rate."""
    return float(share_in_step(fields) * fields.get("run.goodput", 1))


def losses_from_peak(fields: Fields) -> dict[Cause, float]:
    """Shares of the peak rate, which sum to 1 with the useful share. As in `lockstep run`, each level loses
    from what the one before leaves: the kernels, then the rest of the step, then the run."""
    shares = step_shares(fields)
    compute = shares.pop(STEP_CAUSES["compute"])
    in_step = share_in_step(fields)
    in_kernels = in_step / compute if compute > 0 else 1.0
    losses = {SLOW_KERNELS: 1 - in_kernels, **{cause: in_kernels * share for cause, share in shares.items()}}
    wall = section(fields, "run.split_days")
    for key, cause in RUN_CAUSES.items():
        if key in wall:
            losses[cause] = in_step * wall[key] / sum(wall.values())
    return losses


def request_seconds(fields: Fields) -> dict[Cause, float]:
    breakdown = section(fields, "inference.breakdown_s")
    return {cause: breakdown.get(key, 0.0) for key, cause in STEP_CAUSES.items()}


def basis_of(fields: Fields) -> str:
    """What `largest_losses` are shares of."""
    if "inference.total_s" in fields:
        return "a request's time"
    if narrow_precision(fields):
        return f"the {peak_name(fields)} rate"
    return "the peak rate" if "step.mfu" in fields else "the step"


def largest_losses(fields: Fields, count: int = 4) -> list[tuple[Cause, float]]:
    if "inference.total_s" in fields:
        losses = {cause: seconds / fields["inference.total_s"]
                  for cause, seconds in request_seconds(fields).items() if cause != STEP_CAUSES["compute"]}
    elif "step.time_s" in fields:
        losses = losses_from_peak(fields)
    else:
        return []
    largest = sorted(losses.items(), key=lambda loss: -loss[1])[:count]
    return [(cause, share) for cause, share in largest if share >= 0.0005]
