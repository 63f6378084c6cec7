from tests.remote.conftest import company, company_at, sent, server

__all__ = ["company", "company_at", "sent", "server"]
