#include "engine/backends/onednn/backend.h"

#include "engine/backends/onednn/float_conv.h"
#include "engine/backends/onednn/float_matmul.h"
#include "engine/backends/onednn/integer_conv.h"
#include "graph/ops/conv.h"
#include "graph/ops/matmul.h"
#include "oneapi/dnnl/dnnl.h"

namespace bitlane::onednn {
namespace {

Offers OffersFor(const Site& site) {
  // Otherwise it prints its errors.
  [[maybe_unused]] static const dnnl_status_t silenced = dnnl_set_verbose(0);
  if (site.options.isa_capped) return Decline("it cannot be held to max_isa");
  if (site.node().op.As<ops::MatMul>() != nullptr) return OfferFloatMatMul(site);
  if (site.node().op.As<ops::Conv>() != nullptr) {
    return IsInteger(site.input(0).type.element) ? OfferIntegerConv(site) : OfferFloatConv(site);
  }
  return Decline("no kernel for ", site.node().op.name());
}

}  // namespace

const Backend kBackend = {"onednn", OffersFor};

}  // namespace bitlane::onednn
