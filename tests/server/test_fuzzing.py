"""schemathesis makes requests from the OpenAPI document, valid and invalid. FUZZ_EXAMPLES=100 searches longer."""

import json
import os
from functools import cache

import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.errors import FailureGroup
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from tests.runs import recovery
from tests.team import PROJECT

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "3"))
CHECKS = [not_a_server_error, status_code_conformance, response_schema_conformance]


@cache
def cases_for(document):
    """Making them takes longer than sending them, so both engines are sent the same."""
    cases = []
    for result in schemathesis.openapi.from_dict(json.loads(document)).get_all_operations():

        @settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
        @given(st.one_of(*(result.ok().as_strategy(generation_mode=mode) for mode in GenerationMode)))
        def collect(case):
            cases.append(case)

        collect()
    return cases


def test_no_request_gets_a_5xx_or_an_answer_that_the_document_does_not_describe(server):
    memory = server.memory("ann", "admin")
    memory.learn(recovery(id="one"))
    known = {"record_id": memory.remember("The staging database is PostgreSQL 15.").id, "name": "one"}
    headers = {"Authorization": f"Bearer {server.token('ann', 'admin', is_application=True)}"}
    faults, statuses = [], []
    with requests.Session() as session:
        for number, case in enumerate(cases_for(json.dumps(server.app.openapi()))):
            # Left to chance, nearly every request would end at a closed project or an unknown id.
            if number % 5 and isinstance(case.query, dict):
                case.query["project"] = PROJECT
            if number % 5 and case.path_parameters:
                case.path_parameters.update({name: known[name] for name in case.path_parameters if name in known})
            answer = case.call(base_url=server.url, headers=headers, session=session, timeout=120)
            statuses.append(answer.status_code)
            try:
                case.validate_response(answer, checks=CHECKS)
            except FailureGroup as found:
                faults.append(found.message[:1500])
    assert not faults, "\n".join(faults)
    assert sum(status < 300 for status in statuses) > len(statuses) / 5
