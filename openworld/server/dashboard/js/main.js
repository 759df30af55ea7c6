import { identify, may } from "./api.js";
import { fill, h } from "./dom.js";
import { startShortcuts } from "./keys.js";
import { activityPage } from "./pages/activity.js";
import { clusterPage } from "./pages/cluster.js";
import { gapPage } from "./pages/gap.js";
import { gapsPage } from "./pages/gaps.js";
import { missingPage } from "./pages/missing.js";
import { noveltyPage } from "./pages/novelty.js";
import { outcomesPage } from "./pages/outcomes.js";
import { patternPage } from "./pages/pattern.js";
import { patternsPage } from "./pages/patterns.js";
import { releasesPage } from "./pages/releases.js";
import { reviewPage } from "./pages/review.js";
import { runPage } from "./pages/run.js";
import { signIn } from "./pages/sign-in.js";
import { solutionsPage } from "./pages/solutions.js";
import { startPolling } from "./region.js";
import { startRouter } from "./router.js";
import { markSection, shell, signOut } from "./shell.js";
import { loadStatus } from "./ui/job.js";
import { toasts } from "./ui/toast.js";

const ROUTES = [
  [/^\/(?:gaps)?$/, gapsPage],
  [/^\/gaps\/([\w-]+)$/, gapPage],
  [/^\/outcomes$/, outcomesPage],
  [/^\/outcomes\/([^/]+)$/, runPage],
  [/^\/review$/, reviewPage],
  [/^\/releases$/, releasesPage],
  [/^\/novelty$/, noveltyPage],
  [/^\/clusters\/([\w-]+)$/, clusterPage],
  [/^\/solutions$/, solutionsPage],
  [/^\/patterns$/, patternsPage],
  [/^\/patterns\/([\w-]+)$/, patternPage],
  [/^\/activity$/, activityPage],
  [/^/, () => missingPage()],
];

async function start() {
  await identify();
  if (!may("read")) await signIn(document.body);
  addEventListener("unauthorized", signOut); // the token was withdrawn
  await loadStatus(); // which tells whether there are dates to show
  const main = h("main", { tabindex: -1 });
  fill(document.body, shell(main), toasts);
  startRouter(main, ROUTES, markSection);
  startShortcuts();
  startPolling();
}

start().catch((error) => {
  fill(document.body, h("main.alone", h("h1", "The dashboard could not start"), h("p", error.message)));
});
