"""Every bound on a mean, by name."""

from armor.bounds.anderson import anderson
from armor.bounds.anytime import anytime
from armor.bounds.bernstein import bernstein, predict_bernstein
from armor.bounds.bootstrap import bca, percentile, predict_bca
from armor.bounds.cut import cut, predict_cut
from armor.bounds.gaffke import gaffke
from armor.bounds.hoeffding import hoeffding
from armor.bounds.method import Method, Sample
from armor.bounds.plug_in import plug_in, plug_in_anytime
from armor.bounds.student import predict_student_t, student_t
from armor.errors import InputError, suggest
from armor.kernel.betting import betting_lower_bound


def betting(sample: Sample) -> float:
    scaled = sample.values / sample.largest_mean
    share = betting_lower_bound(scaled, floor=0, delta=sample.delta, mean_range=(0, 1))
    return share * sample.largest_mean


BOUNDS = {
    method.name: method
    for method in (
        Method("betting", betting, "finite-sample", "largest_mean"),
        Method("gaffke", gaffke, "finite-sample"),
        Method("cut", cut, "finite-sample", fewest=4, predict=predict_cut),
        Method("anderson", anderson, "finite-sample"),
        Method("bernstein", bernstein, "finite-sample", "ceiling", 2, predict_bernstein),
        Method("hoeffding", hoeffding, "finite-sample", "ceiling"),
        Method("plug-in", plug_in, "finite-sample", "largest_mean"),
        Method("anytime", anytime, "anytime-valid"),
        Method("plug-in-anytime", plug_in_anytime, "anytime-valid", "largest_mean"),
        Method("student-t", student_t, "approximate", fewest=2, predict=predict_student_t),
        Method("percentile", percentile, "approximate", fewest=2),
        Method("bca", bca, "approximate", fewest=2, predict=predict_bca),
    )
}


def named(name: str) -> Method:
    if name not in BOUNDS:
        raise InputError(f"There is no bound named {name!r}.", suggest(name, BOUNDS))
    return BOUNDS[name]
