"""The HTML report: one file that shows a result, and whether to trust it, without a network."""

from kinlink.view.report.page import write_report

__all__ = ["write_report"]
