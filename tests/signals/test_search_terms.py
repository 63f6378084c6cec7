import pytest

from hardwon.signals.search_terms import terms


@pytest.mark.parametrize("forms", ["log logs logging logged", "warning warnings", "query queries", "cache cached"])
def test_the_forms_of_a_word_give_one_term(forms):
    assert len(terms(forms)) == 1


def test_an_identifier_shares_terms_with_its_words():
    assert set(terms("retried uploads")) < set(terms("retryUpload"))
