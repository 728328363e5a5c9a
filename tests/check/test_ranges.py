import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compat.model.specifiers import narrowed
from compat.util.wording import spans

VERSIONS = [
    "1",
    "1.0.post1",
    "1.1rc1",
    "1.1",
    "1.1.1",
    "1.2",
    "1.2.1",
    "2.0a1",
    "2.0b1",
    "2.0",
    "2.0.1",
    "1!0.1",
]
DECLARED = ["", ">=1.1", "<2", "~=1.0", "!=1.2", ">1,<=2.0,!=1.1.*", "==1.*", ">=1.1rc1"]


@given(st.sampled_from(DECLARED), st.dictionaries(st.sampled_from(VERSIONS).map(Version), st.booleans()))
def test_the_range_admits_exactly_the_usable_releases(declared, usable):
    declared = SpecifierSet(declared)
    admitted = {
        version: good for version, good in usable.items() if declared.contains(version, prereleases=True)
    }
    text = narrowed(declared, admitted)
    assert (text is None) == (not any(admitted.values()))
    for version in usable if text is not None else ():
        assert SpecifierSet(text).contains(version, prereleases=True) == admitted.get(version, False)


@pytest.mark.parametrize(
    ("declared", "releases", "expected"),
    [
        (">=1", "1+ 2+", ">=1"),
        (">=1", "1- 2- 2+cu1+", "==2+cu1"),
        (">=1,!=1.5", "1- 2+ 3-", ">=2,<3"),
        ("", "2.2+ 2.3- 2.3.1+", "!=2.3"),
        ("<9", "2.2+ 2.3- 2.3.1- 2.4+", "<9,!=2.3.*"),
        ("", "1+ 2+ 2+cpu- 3+", "!=2+cpu"),
        ("", "1+ 2- 2+cpu-", "<2"),
    ],
)
def test_how_a_range_is_written(declared, releases, expected):
    usable = {Version(word[:-1]): word[-1] == "+" for word in releases.split()}
    assert narrowed(SpecifierSet(declared), usable) == expected


def test_spans_break_at_what_is_not_chosen():
    assert spans({Version(v) for v in "123578"}, map(Version, "12345678")) == "1 to 3, 5, 7, 8"
