import numpy as np
import pandas as pd
import pytest

from made_up import ROOT, listed
from matchgap import fragility, paper_tests

TABLE_2 = pd.read_csv(ROOT / "data/published/godbole_table2.csv").query("dataset == 'D1'")
TABLE_2 = TABLE_2.set_index(["matcher", "group"])[["tmr_percent", "sd_percent"]].sort_index()


@pytest.mark.parametrize("row", list(pd.read_csv(ROOT / "data/published/godbole_table3.csv").itertuples()))
def test_table_3_follows_from_table_2(row):
    z, freedom = paper_tests.welch(*TABLE_2.loc[row.matcher, row.group_a], *TABLE_2.loc[row.matcher, row.group_b], 10)
    assert (abs(z), freedom) == pytest.approx((row.z, row.freedom), abs=0.011)


@pytest.mark.parametrize(("matcher", "printed"), [("VeriFinger", 4.56), ("DeepPrint", 173.46)])
def test_the_anova_comes_near_the_printed_value(matcher, printed):
    cells = TABLE_2.loc[matcher].filter(like=" ", axis=0)
    assert paper_tests.anova(*cells.to_numpy().T, 10) == pytest.approx(printed, rel=0.05)


def test_the_papers_13_scores():
    white, black = (TABLE_2.loc["VeriFinger", group] / 100 for group in ("white", "Black"))
    assert fragility.changes_for_welch(list(white), list(black), 9112) == 13


def test_two_perfect_groups_leave_welch_undefined():
    assert np.isnan(paper_tests.welch(1, 0, 1, 0, 10)).all()


def test_the_bootstraps_spread_is_the_standard_error():
    row = paper_tests.bootstrap_tmr(listed([1] * 900 + [0] * 100), "group", 0.5, m=4000).iloc[0]
    assert (row["mean"], row.sd) == pytest.approx((0.9, np.sqrt(0.9 * 0.1 / 1000)), rel=0.04)
