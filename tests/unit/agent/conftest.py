from tests.support.agent_machine import host

__all__ = ["host"]
