"""A small seeded version of benchmarks/calibration.py. Limits allow two standard errors of simulation."""

import numpy as np
import pandas as pd
import pytest

import calibration
import worlds
from scoring import score

RUNS = 200


def slack(percent, runs=RUNS):
    return 2 * np.sqrt(percent * (100 - percent) / runs)


@pytest.mark.parametrize("number", [0, 4, 5, 6, 7, 9, 10], ids=lambda number: worlds.SETTINGS[number].name)
def test_false_alarms_and_coverage(number):
    table = score(worlds.run(worlds.SETTINGS[number], RUNS, seed=1))
    assert table.rejects.max() <= 6 + slack(6), table
    assert table[["covers", "covers ratio", "covers difference"]].min(axis=None) >= 93 - slack(93), table


def test_fmr_has_more_power_than_under_the_plain_jackknife():
    fmr = score(worlds.run(worlds.GAPS[1], RUNS, seed=1)).loc["FMR"]
    assert fmr.rejects > fmr["plain rejects"] + 5


def test_one_comparison_a_subject_keeps_equation_2s_power_and_mends_its_level():
    ours, equation_2 = calibration.rejections(500, (200, 200), (0.05, 0.01))
    assert ours == equation_2 > 50
    ours, equation_2 = calibration.rejections(1000, (50, 5000), (0.002, 0.002))
    assert ours < 5 < 7 < equation_2


def test_random_halves_of_lfws_men_are_seldom_said_to_differ(real_data):
    men = calibration.lfw_men(real_data, "dlib")
    alarms = (
        100
        * pd.DataFrame(
            calibration.split_at_random(*men, "euclidean", 0.55, (400, 400), seed) for seed in range(RUNS)
        ).mean()
    )
    assert alarms["Ours"].max() <= 6 + slack(6)
    assert min(alarms["Eq. 2"].min(), alarms["Bootstrap Welch"].min()) > 20
