"""The plan's quadratic programs for DAQP and OSQP, and the building for do-mpc."""

import warnings
from dataclasses import dataclass, replace

import daqp
import numpy as np
import osqp
from plan_plants import DAY, Building, Step
from scipy import sparse

SOFT = 8  # DAQP's mark for a soft constraint
DAQP_INFINITY = 1e30
# A bound with less softness than this, over its diagonal of M, is hard to OSQP's accuracy.
HARD = 1e-9
# Past its cap, a bound has only a linear cost. DAQP needs a quadratic one too, so it gets one that
# is this many times weaker than the cost of moving the plan. A weaker one makes it less accurate.
WEAKNESS = 1e4


@dataclass
class Series:
    """The programs of one design. Those from `low` on have a row for each program."""

    softness: np.ndarray
    M: np.ndarray
    inputs: np.ndarray  # which of the bounds are on the planned inputs
    low: np.ndarray
    high: np.ndarray
    caps: np.ndarray
    answers: np.ndarray
    seconds: np.ndarray

    def first(self, count: int) -> "Series":
        return replace(self, low=self.low[:count], high=self.high[:count], caps=self.caps[:count])

    def normals(self) -> np.ndarray:
        """N, in variables whose Hessian is the identity. It has one for each planned input."""
        lengths = np.sqrt(np.diag(self.M))[:, None]
        sizes, axes = np.linalg.eigh((self.M - np.diag(self.softness)) / lengths / lengths.T)
        return (lengths * axes * np.sqrt(np.maximum(sizes, 0)))[:, -self.inputs.sum() :]

    def give(self, bounds: np.ndarray) -> np.ndarray:
        """Columns for further variables, which make these bounds soft."""
        return np.diag(np.sqrt(self.softness))[:, bounds]


def solve_daqp(series: Series) -> tuple[np.ndarray, np.ndarray]:
    """Each program's planned inputs, or NaN, and its seconds. Soft bounds are DAQP's own."""
    capped = np.isfinite(series.caps)
    # Those cannot give way before their cap, so a bound with a cap also takes a variable.
    A = np.hstack([series.normals(), series.give(capped.any(0))])
    give = np.where(capped, WEAKNESS * np.diag(series.M), series.softness)
    caps = np.where(capped, series.caps, 0)
    low, high = np.clip([series.low, series.high], -DAQP_INFINITY, DAQP_INFINITY)
    model, answers, seconds, count = daqp.Model(), [], [], A.shape[1]
    model.setup(np.eye(count), np.zeros(count), A, high[0], low[0], np.full(len(A), SOFT, np.intc))
    for k in range(len(low)):
        if k == 0 or (caps[k] != caps[k - 1]).any():
            model.soft_weights(rho_l=give[k], rho_u=give[k], w_l=caps[k], w_u=caps[k])
        model.update(bupper=high[k], blower=low[k])
        x, _, flag, info = model.solve()
        answers.append(x * (1 if flag > 0 else np.nan))
        seconds.append(info["solve_time"])
    return np.array(answers) @ A[series.inputs].T, np.array(seconds)


def solve_osqp(series: Series) -> tuple[np.ndarray, np.ndarray]:
    """The same from OSQP at its default accuracy. A bound with a cap takes two slack variables."""
    capped = np.isfinite(series.caps).any(0)
    A = np.hstack([series.normals(), series.give(series.softness > HARD * np.diag(series.M))])
    count, slacks, each = A.shape[1], 2 * capped.sum(), np.eye(len(A))[:, capped]
    P = sparse.csc_matrix(np.diag(np.r_[np.ones(count), np.zeros(slacks)]))
    bounded = sparse.csc_matrix(
        np.vstack([np.hstack([A, each, -each]), np.eye(slacks, count + slacks, count)])
    )
    model, answers, seconds = osqp.OSQP(), [], []
    for k, caps in enumerate(series.caps[:, capped]):
        data = {
            "q": np.r_[np.zeros(count), caps, caps],
            "l": np.r_[series.low[k], np.zeros(slacks)],
            "u": np.r_[series.high[k], np.full(slacks, np.inf)],
        }
        if k == 0:
            model.setup(P=P, A=bounded, verbose=False, **data)
        model.update(**data)
        result = model.solve(raise_error=False)
        answers.append(result.x[:count] * (1 if result.info.status == "solved" else np.nan))
        seconds.append(result.info.solve_time)
    return np.array(answers) @ A[series.inputs].T, np.array(seconds)


def true_mpc(building: Building) -> Step:
    """do-mpc with the building's true model and state, looking a day ahead."""
    warnings.filterwarnings("ignore", module="do_mpc|casadi")  # about parts that are not used
    import do_mpc

    model = do_mpc.model.Model("discrete")
    x, u = model.set_variable("_x", "x", (3, 1)), model.set_variable("_u", "u")
    ahead = model.set_variable("_tvp", "ahead", (5, 1))  # the weather, the band and the price
    A, B, E = np.split(building.model, [3, 4], axis=1)
    model.set_rhs("x", A @ x + B @ u + E @ ahead[:2])
    model.setup()
    mpc, settings = do_mpc.controller.MPC(model), building.settings
    mpc.settings.n_horizon, mpc.settings.t_step = DAY, 1
    mpc.settings.supress_ipopt_output()
    mpc.set_objective(lterm=ahead[4] * u, mterm=0 * x[0])
    mpc.set_rterm(u=1e-4)
    mpc.bounds["lower", "_u", "u"] = settings["u_min"]
    mpc.bounds["upper", "_u", "u"] = settings["u_max"]
    for name, miss in ("cold", ahead[2] - x[0]), ("warm", x[0] - ahead[3]):
        mpc.set_nl_cons(name, miss, 0, True, penalty_term_cons=settings["band_cost"])
    forecast = mpc.get_tvp_template()
    mpc.set_tvp_fun(lambda _: forecast)
    mpc.setup()
    mpc.x0 = building.x
    mpc.set_initial_guess()

    def step(_: np.ndarray, **tables: np.ndarray) -> np.ndarray:
        rows = np.hstack([tables[name] for name in ("d", "y_low", "y_high", "price")])
        forecast.master[:] = np.vstack([rows, rows[-1]]).ravel()
        action = mpc.make_step(building.x).ravel()
        assert mpc.solver_stats["success"]
        return action

    return step
