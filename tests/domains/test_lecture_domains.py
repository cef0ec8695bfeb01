import pytest

from armor.domains.gridworld import gridworld, gridworld_table
from armor.domains.model_traps import hybrid, model_fail, model_win, swapped
from armor.domains.mountain_car import mountain_car, natural_gradient_step


def test_gridworld_values():
    world = gridworld()
    values = [world.value(world.policy(gridworld_table(sharpness))) for sharpness in (0, 1, 2)]
    assert values == pytest.approx([-72.4127, 73.7275, 85.9077], abs=1e-4)
    assert world.best_value == pytest.approx(101)


@pytest.mark.parametrize(
    ("make", "value"), [(model_fail, -0.761594), (model_win, 0.924234), (hybrid, 0.162640)]
)
def test_model_trap_values(make, value):
    domain = make()
    assert domain.value(swapped(domain)) == pytest.approx(value, abs=1e-6)
    assert domain.value() == pytest.approx(-value, abs=1e-6)


def test_mountain_car_has_the_published_value():
    car = mountain_car()
    assert 1 + car.value(natural_gradient_step(car)) / 20 == pytest.approx(0.19, abs=0.003)


@pytest.mark.parametrize(
    "make", [lambda: gridworld(0), model_fail, model_win, hybrid, mountain_car]
)
def test_logs_keep_to_what_is_declared(make):
    domain = make()
    log = domain.simulate(500)
    domain.question.check(log)
    returns = domain.question.returns(log)
    assert returns.mean() == pytest.approx(domain.value(), abs=4 * returns.std() / 500**0.5)
