import pytest

from gfdl import UserError
from gfdl.workspace import classroom
from gfdl.workspace.repository import open_sample


def test_a_visitor_over_the_quota_or_on_a_full_disk_is_refused(monkeypatch):
    room = classroom.Classroom()
    full_repository = room.get_visitor_repository("a")
    empty_repository = room.get_visitor_repository("b")
    full_repository.copy(open_sample())

    monkeypatch.setattr(classroom, "MAX_STORED_MB", 1)
    room.check_disk_quota(empty_repository)
    with pytest.raises(UserError, match="Delete a collection"):
        room.check_disk_quota(full_repository)

    monkeypatch.setattr(classroom, "_MIN_FREE_MB", 10**9)
    with pytest.raises(UserError, match="nearly full"):
        room.check_disk_quota(empty_repository)
