from support.simulated import Silent, simulate
from support.studies import small_job


def test_work_that_ends_within_one_poll_is_not_shown_as_waiting(tmp_path, monkeypatch):
    shown = []
    monkeypatch.setattr(Silent, "show", lambda _, status, running: shown.append(running))
    simulate(tmp_path, small_job(), workers=1)
    assert shown[0] == 1
