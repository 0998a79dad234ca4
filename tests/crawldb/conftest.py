import random

import pytest

from tests.support.simulation import Simulation
from tests.support.web import Web


@pytest.fixture
def simulate(tmp_path):
    """Makes a simulation of a `Web`, or of a dict of pages that the test may go on changing."""
    made = []

    def make(web, seed=0, **options):
        if isinstance(web, dict):
            pages, web = web, Web([], 0, random.Random(0))
            web.pages = pages
        made.append(Simulation(tmp_path / str(len(made)), web, random.Random(seed), **options))
        return made[-1]

    yield make
    for simulation in made:
        simulation.close()
