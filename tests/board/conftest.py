import pytest


@pytest.fixture
def record(farstack, agent):
    """record(command, *options) on the board."""

    def on_board(command, *options, check=True):
        return farstack.record(command, *agent.device_options, *options, check=check)

    return on_board
