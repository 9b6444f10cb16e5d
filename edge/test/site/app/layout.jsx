import { Beacon } from "@cupo/edge/react";

export default function Layout({ children }) {
  return (
    <html lang="en">
      <body>
        {children}
        <Beacon />
      </body>
    </html>
  );
}
