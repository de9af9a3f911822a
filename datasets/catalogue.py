"""The graphs that `load` knows by name: SNAP's, with the counts that SNAP publishes."""

from __future__ import annotations

import difflib
from dataclasses import dataclass

SNAP = "https://snap.stanford.edu/data/"
BUILT_IN = "les-miserables"  # NetworkX ships this one.


@dataclass(frozen=True)
class Dataset:
    """`edges` counts distinct edges, and an undirected one once."""

    name: str
    directed: bool
    nodes: int
    edges: int
    citation: str
    path: str = ""  # Below `SNAP`, if it is not the name with ".txt.gz".
    columns: tuple[str, ...] = ("source", "target")

    @property
    def address(self) -> str:
        return SNAP + (self.path or f"{self.name}.txt.gz")

    @property
    def file(self) -> str:
        return self.address.rpartition("/")[2]


_CIRCLES = 'McAuley, Leskovec, "Learning to Discover Social Circles in Ego Networks", NIPS 2012'
_CLUSTERING = 'Yin, Benson, Leskovec, Gleich, "Local Higher-Order Graph Clustering", KDD 2017'
_COMMUNITIES = (
    'Leskovec, Lang, Dasgupta, Mahoney, "Community Structure in Large Networks", Internet '
    "Mathematics 2009"
)
_ENRON = 'Klimt, Yang, "Introducing the Enron Corpus", CEAS 2004'
_EVOLUTION = (
    'Leskovec, Kleinberg, Faloutsos, "Graph Evolution: Densification and Shrinking Diameters", ACM '
    "TKDD 2007"
)
_GNUTELLA = (
    'Ripeanu, Foster, Iamnitchi, "Mapping the Gnutella Network", IEEE Internet Computing 2002'
)
_GROUND_TRUTH = (
    'Yang, Leskovec, "Defining and Evaluating Network Communities based on Ground-truth", ICDM 2012'
)
_GROUPS = (
    'Backstrom, Huttenlocher, Kleinberg, Lan, "Group Formation in Large Social Networks: '
    'Membership, Growth, and Evolution", KDD 2006'
)
_MARKETING = 'Leskovec, Adamic, Huberman, "The Dynamics of Viral Marketing", ACM TWEB 2007'
_MESSAGES = (
    'Panzarasa, Opsahl, Carley, "Patterns and Dynamics of Users\' Behavior and Interaction", '
    "JASIST 2009"
)
_POKEC = (
    'Takac, Zabovsky, "Data Analysis in Public Social Networks", Present Day Trends of Innovations '
    "2012"
)
_RATINGS = (
    'Kumar, Spezzano, Subrahmanian, Faloutsos, "Edge Weight Prediction in Weighted Signed '
    'Networks", ICDM 2016'
)
_SIGNED = 'Leskovec, Huttenlocher, Kleinberg, "Signed Networks in Social Media", CHI 2010'
_TRUST = 'Richardson, Agrawal, Domingos, "Trust Management for the Semantic Web", ISWC 2003'
_WEB = 'Albert, Jeong, Barabasi, "Diameter of the World Wide Web", Nature 1999'


def _community(name: str, stem: str, nodes: int, edges: int) -> Dataset:
    path = f"bigdata/communities/com-{stem}.ungraph.txt.gz"
    return Dataset(name, False, nodes, edges, _GROUND_TRUTH, path)


_TIMED = ("source", "target", "time")
_RATED = ("source", "target", "weight", "time")

CATALOGUE = (
    Dataset("amazon0302", True, 262_111, 1_234_877, _MARKETING),
    Dataset("amazon0601", True, 403_394, 3_387_388, _MARKETING),
    Dataset("ca-AstroPh", False, 18_772, 198_110, _EVOLUTION),
    Dataset("ca-CondMat", False, 23_133, 93_497, _EVOLUTION),
    Dataset("ca-GrQc", False, 5_242, 14_496, _EVOLUTION),
    Dataset("ca-HepPh", False, 12_008, 118_521, _EVOLUTION),
    Dataset("ca-HepTh", False, 9_877, 25_998, _EVOLUTION),
    Dataset("CollegeMsg", True, 1_899, 20_296, _MESSAGES, columns=_TIMED),
    _community("com-Amazon", "amazon", 334_863, 925_872),
    _community("com-DBLP", "dblp", 317_080, 1_049_866),
    _community("com-Friendster", "friendster", 65_608_366, 1_806_067_135),
    _community("com-LiveJournal", "lj", 3_997_962, 34_681_189),
    _community("com-Orkut", "orkut", 3_072_441, 117_185_083),
    _community("com-Youtube", "youtube", 1_134_890, 2_987_624),
    Dataset("ego-Facebook", False, 4_039, 88_234, _CIRCLES, "facebook_combined.txt.gz"),
    Dataset("email-Enron", False, 36_692, 183_831, _ENRON),
    Dataset("email-Eu-core", True, 1_005, 25_571, _CLUSTERING),
    Dataset("email-EuAll", True, 265_214, 420_045, _EVOLUTION),
    Dataset("p2p-Gnutella04", True, 10_876, 39_994, _GNUTELLA),
    Dataset("p2p-Gnutella31", True, 62_586, 147_892, _GNUTELLA),
    Dataset("roadNet-CA", False, 1_965_206, 2_766_607, _COMMUNITIES),
    Dataset("roadNet-PA", False, 1_088_092, 1_541_898, _COMMUNITIES),
    Dataset("roadNet-TX", False, 1_379_917, 1_921_660, _COMMUNITIES),
    Dataset("soc-Epinions1", True, 75_879, 508_837, _TRUST),
    Dataset("soc-LiveJournal1", True, 4_847_571, 68_993_773, _GROUPS),
    Dataset("soc-Pokec", True, 1_632_803, 30_622_564, _POKEC, "soc-pokec-relationships.txt.gz"),
    Dataset(
        "soc-sign-bitcoin-otc", True, 5_881, 35_592, _RATINGS, "soc-sign-bitcoinotc.csv.gz", _RATED
    ),
    Dataset("soc-Slashdot0902", True, 82_168, 948_464, _COMMUNITIES),
    Dataset("web-BerkStan", True, 685_230, 7_600_595, _COMMUNITIES),
    Dataset("web-Google", True, 875_713, 5_105_039, _COMMUNITIES),
    Dataset("web-NotreDame", True, 325_729, 1_497_134, _WEB),
    Dataset("web-Stanford", True, 281_903, 2_312_497, _COMMUNITIES),
    Dataset("wiki-Vote", True, 7_115, 103_689, _SIGNED),
)


def names() -> list[str]:
    """List the datasets that `load` knows.

    Returns:
        Their names, in alphabetical order.

    Cost: no file is read and nothing is downloaded.

    >>> "wiki-Vote" in names()
    True
    """
    return sorted([BUILT_IN, *(dataset.name for dataset in CATALOGUE)], key=str.lower)


def _spellings() -> dict[str, str]:
    """A dataset goes by its name, or by its file's, in any letter case."""
    stems = {dataset.file.partition(".")[0].lower(): dataset.name for dataset in CATALOGUE}
    return stems | {name.lower(): name for name in names()}


def official_name(name: str) -> str | None:
    return _spellings().get(name.lower())


def find(name: str) -> Dataset | None:
    official = official_name(name)
    return next((dataset for dataset in CATALOGUE if dataset.name == official), None)


def suggest(name: str) -> str | None:
    spellings, wanted = _spellings(), name.lower()
    close = [spelling for spelling in spellings if len(wanted) > 3 and wanted in spelling]
    close = difflib.get_close_matches(wanted, close or spellings, 1, 0 if close else 0.7)
    return spellings[close[0]] if close else None
