import { withCupo } from "@cupo/edge/proxy";

export default withCupo();
