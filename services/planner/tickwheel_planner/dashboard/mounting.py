"""Adding the dashboard to the planner's app."""

from fastapi import FastAPI

from tickwheel_planner.dashboard import page_routes, sign_in_routes
from tickwheel_planner.dashboard.files import files, front_page


def add_dashboard(app: FastAPI) -> None:
    app.add_route("/", front_page, include_in_schema=False)
    app.mount("/dashboard/static", files)
    app.include_router(sign_in_routes.router)
    page_routes.route.add_to(app)
