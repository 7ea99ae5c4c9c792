"""Run by each kernel that stores or tests outputs: progress bars differ from run to run."""

from tqdm.notebook import tqdm_notebook as _bar


def _hidden(self, *args, _init=_bar.__init__, **options):
    _init(self, *args, **options | {"disable": True})


_bar.__init__ = _hidden
