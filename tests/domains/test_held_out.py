import pytest

import armor
from armor.domains.held_out import held_out_table
from armor.domains.marketing import marketing
from armor.logs.deployment import Deployment
from armor.policies.holdout import Holdout
from armor.policies.table import everywhere, running_system
from armor.tables.columns import Rows
from armor.tables.source import RowsSource

SHOP = marketing()


@pytest.mark.parametrize("baseline", [SHOP.logging_policy, running_system(["action"])])
def test_each_side_earns_its_exact_value(baseline):
    policy = everywhere(["action"], {("article",): 0.6}, fallback=baseline).tested_against(baseline)
    table = held_out_table(SHOP, Holdout(policy, 0.3), 20_000, seed=0)
    log = armor.read_log(RowsSource("shop", Rows(table, len(table["step"].values))))
    deployment, returns = Deployment.of(log, policy, baseline), SHOP.question.returns(log)
    assert returns[deployment.held_out].mean() == pytest.approx(SHOP.value(), abs=0.025)
    own = deployment.without_holdout()
    assert SHOP.question.returns(own).mean() == pytest.approx(SHOP.value(policy), abs=0.015)
    assert own.propensity == pytest.approx(SHOP.table(policy)[0, own.action])
