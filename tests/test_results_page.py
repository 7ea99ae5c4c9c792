"""The Results page, and the figures that the README repeats, agree with the tables."""

from experiments import results
from experiments.sweep import ROOT, read_table


def test_the_results_page_is_current():
    assert results.PAGE.read_text("utf-8") == results.page(), "run python -m experiments.results"


def test_the_readme_repeats_the_tables():
    readme = (ROOT / "README.md").read_text("utf-8")
    directions = read_table("comparison_correlation").set_index(["method", "correlation"])
    for method in ("music", "l1_svd", "paper-full-ml", "compact", "locate"):
        apart, coherent = directions.loc[method, 0], directions.loc[method, 1]
        assert (
            f"| {apart.rmspe:.1f}° | {coherent.rmspe:.1f}° | {coherent.within_10:.1%} |" in readme
        )
    channels = read_table("deconv_paper").query("n_samples == 1000").set_index("method")
    for method in ("kurtosis", "deconvolve"):
        assert f"{channels.snr_db[method]:.0f} dB" in readme
