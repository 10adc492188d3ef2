"""The public surface is as pinned, so that no break, and no new promise, goes unseen."""

import pytest

from tests.release.surface import LISTS, current, pin_of


@pytest.mark.parametrize("listing", LISTS, ids=lambda listing: listing.__name__)
def test_the_surface_is_as_pinned(listing):
    pinned, found = set(pin_of(listing).read_text().splitlines()), set(current(listing))
    changes = [f"- {line}" for line in sorted(pinned - found)]
    changes += [f"+ {line}" for line in sorted(found - pinned)]
    assert not changes, "\n".join([*changes, "If that is meant, run `make pins`."])
