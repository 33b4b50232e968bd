//! The cluster as a whole: totals, offers and cycles.

use axum::extract::State;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::long_page::long_page;
use super::reply::{Reply, off_thread, ok};
use crate::allocator::{AgentId, ClusterState, FrameworkId, Offer, OfferId, RunCycle};
use crate::http::App;
use crate::http::access::Authenticated;
use crate::http::extract::{Body, Query};
use crate::protocol::{
    ClusterOut, Nothing, Numbered, OfferOut, Page, PageQuery, ReportOut, paged_query,
};
use crate::resources::RoleName;

pub type Rows<'a, T> = Box<dyn Iterator<Item = &'a T> + 'a>;

paged_query!(OfferQuery {
    framework: Option<FrameworkId>,
    /// Exactly this role.
    role: Option<RoleName>,
    agent: Option<AgentId>,
});

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(get_cluster))
        .routes(routes!(list_offers))
        .routes(routes!(list_cycles, run_cycle))
}

/// Read the cluster's totals
#[utoipa::path(get, path = "/v1/cluster", tag = "Cluster",
    responses((status = 200, body = ClusterOut, description = "Counts and quantities.")))]
async fn get_cluster(State(app): State<App>) -> Reply {
    ok(ClusterOut::of(&app.engine.snapshot()))
}

/// List open offers
#[utoipa::path(get, path = "/v1/offers", tag = "Cluster", params(OfferQuery),
    responses((status = 200, body = Page<OfferOut>, description = "Offers, oldest first.")))]
async fn list_offers(
    State(app): State<App>,
    client: Authenticated,
    Query(query): Query<OfferQuery>,
) -> Reply {
    long_page(&app.engine, query.paging()?, move |state, size, cursor| {
        let offers = query.find(state, cursor).filter(|offer| {
            client.caller.sees(state.framework_at(state.leaf_at(offer.leaf).framework))
        });
        size.of(offers, |offer| OfferOut::of(state, offer), |offer| offer.id)
    })
    .await
}

/// List recent cycles
#[utoipa::path(get, path = "/v1/cycles", tag = "Cluster", params(PageQuery),
    responses((status = 200, body = Page<ReportOut>, description = "The latest report and the last 100 that made offers, newest first.")))]
async fn list_cycles(State(app): State<App>, Query(query): Query<PageQuery>) -> Reply {
    let (state, (size, cursor)) = (app.engine.snapshot(), query.paging::<Numbered>()?);
    off_thread(move || {
        let older = state
            .cycles()
            .newest_first()
            .filter(|report| cursor.as_ref().is_none_or(|last| report.cycle < last.0));
        ok(size.of(older, |report| ReportOut::of(report), |report| report.cycle))
    })
    .await
}

/// Run a cycle now
///
/// Works while the policy is paused, too.
#[utoipa::path(post, path = "/v1/cycles", tag = "Cluster",
    responses((status = 200, body = ReportOut, description = "What the cycle did.")))]
async fn run_cycle(State(app): State<App>, client: Authenticated, _: Body<Nothing>) -> Reply {
    ok(ReportOut::of(&*app.engine.submit(RunCycle, client.context()).await?))
}

impl OfferQuery {
    fn find<'a>(
        &'a self,
        state: &'a ClusterState,
        cursor: Option<OfferId>,
    ) -> impl Iterator<Item = &'a Offer> {
        let narrowed: Rows<_> = match (&self.agent, &self.framework) {
            (Some(id), _) => {
                Box::new(state.agent(id).into_iter().flat_map(|agent| state.offers_on(agent)))
            }
            (None, Some(id)) => Box::new(
                state
                    .framework(id)
                    .into_iter()
                    .flat_map(move |owner| state.offers_to(owner, cursor)),
            ),
            (None, None) => Box::new(state.offers(cursor)),
        };
        narrowed.filter(move |offer| {
            let leaf = || state.leaf_at(offer.leaf);
            cursor.is_none_or(|last| offer.id > last)
                && self
                    .framework
                    .as_ref()
                    .is_none_or(|id| state.framework_at(leaf().framework).id() == id)
                && self.role.as_ref().is_none_or(|role| state.role_at(leaf().role).name == *role)
        })
    }
}
