"""Where each data set's files are, what they must hash to, and whom they are owed to."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from routechoice.datasets.borlange import write_csv_form

HOST = "https://raw.githubusercontent.com"

_LOGIT = "maitien86/RecursiveLogit.Classical.V2/43ce934f3616ebd908c5be025cf2570115f31251"
_SYNTHETIC = "maitien86/RecursiveLogit/9e5f0b13c864e6b6da181e879bb3bccb570b991e"
_AIRL = "liangchunyaobing/RCM-AIRL/02d40050f6329aab7772dd353585c835aa5371fc"
_R5 = "conveyal/r5/6f3554291d6eef41469610224b4f8a3ee36e7276"
_TAXIS = "CrabAss/ai6128_proj2/17638d6f8fd5b4785c7afdf4962cf77640c766e9"
_ST4ML = "Panrong/st4ml/0da58a531d19a6e5f2448310f913bf27e23872d6"


@dataclass(frozen=True)
class File:
    name: str
    """Its path inside the data set's folder."""
    source: str
    """owner/repository/commit/path on GitHub."""
    size: int
    sha256: str


@dataclass(frozen=True)
class Dataset:
    credit: str
    files: tuple[File, ...]
    derive: Callable[[Path], None] | None = None
    """Adds files that are made from the downloaded ones."""


DATASETS = {
    "borlange": Dataset(
        "From github.com/maitien86/RecursiveLogit.Classical.V2, with simulated trips from "
        "github.com/maitien86/RecursiveLogit. The sources state no terms.",
        (
            File(
                "original/linkIncidence.txt",
                f"{_LOGIT}/Input/linkIncidence.txt",
                1_051_148,
                "edf74e6de66f8227ee55cb024aa1107689e7d894062018eebea034252abc991f",
            ),
            File(
                "original/ATTRIBUTEestimatedtime.txt",
                f"{_LOGIT}/Input/ATTRIBUTEestimatedtime.txt",
                353_006,
                "8fa6bee68933af81c15c7508dce83514c8648e5a330c7ff4278925c11a2c30d8",
            ),
            File(
                "original/ATTRIBUTEturnangles.txt",
                f"{_LOGIT}/Input/ATTRIBUTEturnangles.txt",
                1_534_744,
                "28cbfc175de86a5e69d8acfd090410c04501d3f6ca9f42b72ab0ce3816a364c4",
            ),
            File(
                "original/observationsForEstimBAI.txt",
                f"{_LOGIT}/Input/observationsForEstimBAI.txt",
                2_000_719,
                "5b2c774572693a35c7c725c894653ef12483d9dbd408563268952e21fcbc817e",
            ),
            File(
                "original/SyntheticObservations.txt",
                f"{_SYNTHETIC}/EstimationCodeVer3.0/Input/SyntheticObservations.txt",
                1_816_283,
                "a84965f0c16f3ccd93e80d9e3d53c50e00449d2b3939186bed45a57d441d054a",
            ),
        ),
        derive=write_csv_form,
    ),
    "shanghai": Dataset(
        "From github.com/liangchunyaobing/RCM-AIRL; see there for terms. "
        "Roads © OpenStreetMap contributors.",
        (
            File(
                "edge.txt",
                f"{_AIRL}/data/edge.txt",
                57_289,
                "e07add45675c482ba3904fe43cbe82887f32f756ce7b46f0d76c5e5bc4ce4882",
            ),
            File(
                "node.txt",
                f"{_AIRL}/data/node.txt",
                10_714,
                "3e9b4491327f761f888d0d0e0942036978d31f2eb31e6778bbd8788ec133049a",
            ),
            File(
                "train_CV0_size10000.csv",
                f"{_AIRL}/data/cross_validation/train_CV0_size10000.csv",
                843_911,
                "85ee9f305cabb9312277871cbe5d8e56b62936d7351ad11d9d0eabc0f28bce7f",
            ),
            File(
                "test_CV0.csv",
                f"{_AIRL}/data/cross_validation/test_CV0.csv",
                415_409,
                "9dbe786d7531df3bf18ca1ced1ebd374a905bfaa8fa28c2334968d05d10c6459",
            ),
        ),
    ),
    "porto": Dataset(
        "Roads © OpenStreetMap contributors (ODbL), from github.com/conveyal/r5 and "
        "github.com/Panrong/st4ml. Taxi traces of the ECML/PKDD 2015 challenge, under its terms, "
        "from github.com/CrabAss/ai6128_proj2.",
        (
            File(
                "porto_portugal.osm.pbf",
                f"{_R5}/src/test/resources/porto_portugal.osm.pbf",
                3_170_430,
                "b7837d7fc28e34e05bb1add10ccd9ef8e590049c01f9915bb4bcd3066311cd7f",
            ),
            File(
                "train-1000.csv",
                f"{_TAXIS}/data/train-1000.csv",
                1_105_819,
                "a1c8e840c72f3fe9e37dea44fcfc9461249ddcd5d3091bbd0616e4965c571206",
            ),
            File(
                "csv/edges.csv",
                f"{_ST4ML}/preprocessing/porto2/edges.csv",
                1_959_371,
                "fe172eba28c005092d303c2b531c346ddc92a5fe3d2ce5f5d98cbb862e2a82a4",
            ),
            File(
                "csv/nodes.csv",
                f"{_ST4ML}/preprocessing/porto2/nodes.csv",
                205_208,
                "3a80256c521ba63fd6713fe54f662adbb0dd4f18489ab5b3021ca6323e3c79ca",
            ),
        ),
    ),
}
