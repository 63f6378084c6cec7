"""The MCP tools over streamable HTTP."""

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from starlette.requests import Request

from hardwon.agents import mcp_server
from hardwon.core.hashing import digest
from hardwon.memory import Memory
from hardwon.server.request_limits import RequestLimits
from hardwon.server.responses import hide_store_details
from hardwon.server.route_dependencies import project_of, require_project
from hardwon.server.service import Service, memory_of


def sessions(service: Service, limits: RequestLimits) -> StreamableHTTPSessionManager:
    """Return the MCP session manager. It is stateless, so any of several servers may answer each request."""

    def memory_for(call: mcp_server.Request) -> Memory:
        caller, query = _http_request(call).state.caller, _http_request(call).query_params
        context = service.context(caller, project_of(caller, query.get("project")), query.get("end_user"))
        return memory_of(require_project(context))

    def conversation_for(call: mcp_server.Request) -> str:
        name = _http_request(call).query_params.get("conversation", "")
        return name and digest(_http_request(call).state.caller.user, name)

    server = mcp_server.build_server(memory_for, conversation_for, hide_store_details)
    server.streamable_http_app(
        stateless_http=True,
        json_response=True,
        max_request_body_size=limits.body_bytes + 1,  # RequestGuard refuses first, with the API's own error.
        # HostCheck has already validated the host.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    return server.session_manager


def _http_request(call: mcp_server.Request) -> Request:
    request = call.request_context.request
    assert isinstance(request, Request)
    return request
