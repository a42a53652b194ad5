"""A task need not be in a `tasks` module, if the URLs lead to it."""

from tests.django_app.shop.tasks import task

urlpatterns = []


@task
def beside_the_views():
    return "found"
