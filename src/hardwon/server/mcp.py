"""The MCP tools over streamable HTTP."""

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from starlette.requests import Request

from hardwon.agents import mcp_server
from hardwon.core.hashing import digest
from hardwon.memory import Memory
from hardwon.server.request_limits import RequestLimits
from hardwon.server.responses import for_clients
from hardwon.server.route_dependencies import in_a_project, project_of
from hardwon.server.service import Service, memory_of


def sessions(service: Service, limits: RequestLimits) -> StreamableHTTPSessionManager:
    """It keeps no state between requests, so any of several servers may answer each one."""

    def memory_for(call: mcp_server.Request) -> Memory:
        caller, given = _http(call).state.caller, _http(call).query_params
        context = service.context(caller, project_of(caller, given.get("project")), given.get("end_user"))
        return memory_of(in_a_project(context))

    def conversation_for(call: mcp_server.Request) -> str:
        name = _http(call).query_params.get("conversation", "")
        return name and digest(_http(call).state.caller.user, name)

    server = mcp_server.build_server(memory_for, conversation_for, for_clients)
    server.streamable_http_app(
        stateless_http=True,
        json_response=True,
        max_request_body_size=limits.body_bytes + 1,  # The door refuses first, and in the API's own words.
        # The server has checked the host already, by its own list of names.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    return server.session_manager


def _http(call: mcp_server.Request) -> Request:
    request = call.request_context.request
    assert isinstance(request, Request)
    return request
