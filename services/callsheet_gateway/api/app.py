"""The API as one FastAPI application."""

from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response, Security
from fastapi.security import HTTPBearer

from callsheet.json_views.values import utc
from callsheet_gateway.api import audit, bundles, catalogue, errors, events, logs, manifests, nodes, schemas
from callsheet_gateway.api.common import Answer, now_ms
from callsheet_gateway.door import OPENAPI_PATH
from callsheet_gateway.fleet import Fleet

_ABOUT = (
    "Books live workloads onto a fleet. A viewer's token may GET; all else needs the operator's. "
    "A bundle that is pending, refused or rejected is an answer, with status 200."
)

router = APIRouter(tags=["session"])


@router.get("/session", response_model=schemas.Session)
async def get_session(request: Request) -> Response:
    """The token's role, and the gateway's version and clock."""
    return Answer({"role": request.scope["role"].value, "version": request.app.version, "time": utc(now_ms())})


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Bad parameters get 400 here, like any bad input, and never FastAPI's 422."""
        document = super().openapi()
        for operations in document["paths"].values():
            for operation in operations.values():
                operation["responses"].pop("422", None)
        for name in ("HTTPValidationError", "ValidationError"):
            document["components"]["schemas"].pop(name, None)
        return document


def create_app(fleet: Fleet) -> FastAPI:
    app = _Api(
        title="Callsheet",
        version=version("callsheet"),
        description=_ABOUT,
        openapi_url=OPENAPI_PATH,
        docs_url=None,  # Both of FastAPI's pages load their scripts from elsewhere.
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers=errors.HANDLERS,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.fleet = fleet
    documented_only = Security(HTTPBearer(auto_error=False))  # The door has checked the token.
    modules = (manifests, bundles, logs, nodes, catalogue, events, audit)
    for each in (*(module.router for module in modules), router):
        app.include_router(each, prefix="/v1", dependencies=[documented_only], responses=errors.RESPONSES)
    return app
