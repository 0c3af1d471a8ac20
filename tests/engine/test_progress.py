import sys
from unittest.mock import Mock

from ulam.engine.progress import progress_bar


def test_a_notebook_shows_the_bar_without_widgets_and_then_clears_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "IPython.display", notebook := Mock())
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    with progress_bar("Counting", 4, True) as advance:
        advance()
        advance()
    shown, cleared = (call.args[0] for call in notebook.display().update.call_args_list)
    assert "25%" in shown._repr_mimebundle_(None, None)["text/plain"]
    assert cleared == {"text/plain": ""}
