from functools import cache

import pytest

from labelnoise import audit_loss


@pytest.fixture(scope="session")
def audited():
    """An audit's answers by id. Each audit is run once."""

    @cache
    def answers(loss, noise="symmetric:0.2", classes=None):
        results = audit_loss(loss, noise, classes=classes)
        return {each["id"]: each for each in results["properties"]} | {"notes": results["notes"]}

    return answers
