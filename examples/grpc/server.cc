// Serves a model over gRPC on loopback, and calls it once: server MODEL

#include <grpcpp/grpcpp.h>

#include <chrono>
#include <iostream>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "bitlane/bitlane.h"
#include "inference.grpc.pb.h"

namespace {

// The two libraries number their codes alike.
grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

// One call. It hands bitlane its deadline and its cancellation, and holds no thread while it waits.
class Call final : public grpc::ServerUnaryReactor {
 public:
  Call(const bitlane::Session& session, absl::Time deadline, const example::Tensors& request, example::Tensors* reply) {
    if (std::cmp_not_equal(request.data_size(), session.inputs().size())) {
      Finish({grpc::StatusCode::INVALID_ARGUMENT, "expected " + std::to_string(session.inputs().size()) + " inputs"});
      return;
    }
    std::vector<bitlane::TensorView> inputs;
    for (int i = 0; const bitlane::TensorInfo& info : session.inputs()) {
      const std::string& bytes = request.data(i++);
      inputs.emplace_back(info.type, bytes.data(), bytes.size(), info.shape);
    }
    const absl::StatusOr<bitlane::Ticket> ticket =
        session.Submit(inputs, {.timeout = deadline - absl::Now()}, [this, reply](const bitlane::Answer& outputs) {
          for (size_t i = 0; outputs.ok() && i < outputs->size(); ++i) {
            reply->add_data((*outputs)[i].data(), (*outputs)[i].byte_size());
          }
          Finish(ToGrpc(outputs.status()));
        });
    if (ticket.ok()) {
      ticket_ = *ticket;
    } else {
      Finish(ToGrpc(ticket.status()));
    }
  }

  void OnCancel() override {
    if (ticket_) ticket_->Cancel();
  }
  void OnDone() override { delete this; }

 private:
  std::optional<bitlane::Ticket> ticket_;
};

class Service final : public example::Inference::CallbackService {
 public:
  explicit Service(bitlane::Session session) : session_(std::move(session)) {}

  grpc::ServerUnaryReactor* Run(grpc::CallbackServerContext* context, const example::Tensors* request,
                                example::Tensors* reply) override {
    return new Call(session_, absl::FromChrono(context->deadline()), *request, reply);
  }

 private:
  bitlane::Session session_;
};

// Sends zeros, as a client in another process would.
grpc::Status CallOnce(int port, const std::vector<bitlane::TensorInfo>& inputs) {
  example::Tensors request, reply;
  for (const bitlane::TensorInfo& info : inputs) {
    request.add_data(std::string(bitlane::Tensor(info.type, info.shape).byte_size(), '\0'));
  }
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  const auto channel = grpc::CreateCustomChannel("ipv4:127.0.0.1:" + std::to_string(port),
                                                 grpc::InsecureChannelCredentials(), arguments);
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(10));
  grpc::Status status = example::Inference::NewStub(channel)->Run(&context, request, &reply);
  for (const std::string& output : reply.data()) std::cout << "got an output of " << output.size() << " bytes\n";
  return status;
}

int Fail(std::string_view message) {
  std::cerr << message << "\n";
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return Fail("usage: server MODEL");
  const absl::StatusOr<bitlane::Session> session = bitlane::Session::Load(argv[1], {.max_queue = 256});
  if (!session.ok()) return Fail(session.status().message());

  Service service(*session);
  int port = 0;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                          .RegisterService(&service)
                          .BuildAndStart();
  if (!server) return Fail("cannot listen on loopback");

  const grpc::Status status = CallOnce(port, session->inputs());  // A real service would call server->Wait().
  server->Shutdown();
  session->Close();
  return status.ok() ? 0 : Fail(status.error_message());
}
